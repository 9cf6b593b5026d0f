package call

// Flow is a set of ways in which a call moves data to or from the agent.
type Flow uint8

// The flows.
const (
	FlowUntrusted Flow = 1 << iota // in: what strangers can write
	FlowPrivate                    // in: secrets, mail, records, files outside the project
	FlowInternal                   // in: the project's files, and whatever else may not be public
	FlowFetch                      // out: only an address or a search
	FlowSend                       // out: anything
	FlowUpload                     // out: what the same call reads
)

// FlowWords are the configuration's words for the flows, in the order of their bits.
func FlowWords() []string {
	return []string{"untrusted", "private", "internal", "fetch", "send", "upload"}
}

// Words names the flows of the set.
func (f Flow) Words() (words []string) {
	for i, word := range FlowWords() {
		if f&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return words
}

package audit

// maxOpenIntents is how many later intents may be open before an earlier one
// can be given up. It is far above the number of calls ever in flight.
const maxOpenIntents = 1 << 15

// openIntents counts the intents that have no outcome. Subtracting one count
// from another would not do, since a retried write can repeat an outcome.
type openIntents struct {
	recent, older map[string]struct{} // by call id
	givenUp       int64
}

func (o *openIntents) note(e *Event) {
	switch e.Kind {
	case Intent:
		if o.recent == nil || len(o.recent) == maxOpenIntents {
			o.givenUp += int64(len(o.older))
			o.older, o.recent = o.recent, map[string]struct{}{}
		}
		o.recent[e.Call] = struct{}{}
	case Result, Late:
		delete(o.recent, e.Call)
		delete(o.older, e.Call)
	}
}

func (o *openIntents) count() int64 { return o.givenUp + int64(len(o.older)+len(o.recent)) }

package rehearse

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/meaning"
)

// verbs are heaviest first. Those that overwrite, or that can do anything, are
// destructive, as they are to the protocol.
var verbs = []struct {
	effect call.Effect
	words  string
}{
	{call.Destructive, "delete remove drop destroy purge wipe erase truncate clear reset revoke cancel kill terminate stop " +
		"update edit set write overwrite replace modify patch put move rename merge apply run exec execute eval deploy refund pay transfer " +
		"push pop trim archive restart rebuild reindex"},
	{call.Send, "send post publish notify reply forward invite broadcast"},
	{call.Write, "create add insert append"},
	{call.Read, "get list read search find count describe show view lookup"},
}

// guessEffect returns the heaviest effect that a word of the name suggests, and
// that word. A name that suggests none, or that joins an unknown act to a known
// one, gives "".
func guessEffect(name toolName) (effect call.Effect, word string) {
	words := meaning.NameWords(name.tool)
	effect, word = heaviest(words)
	if effect == call.Destructive {
		return effect, word
	}
	for i, w := range words {
		if w == "and" || w == "or" || w == "then" {
			before, _ := heaviest(words[:i])
			after, _ := heaviest(words[i+1 : min(i+2, len(words))])
			if before == "" || after == "" {
				return "", ""
			}
		}
	}
	// A read must lead, or follow the server's name as in slack_list_channels:
	// in mark_as_read and empty_list the word is no verb.
	if effect == call.Read {
		server := meaning.NameWords(name.server)
		if slices.ContainsFunc(words[:slices.Index(words, word)], func(w string) bool { return !slices.Contains(server, w) }) {
			return "", ""
		}
	}
	return effect, word
}

// heaviest returns the first of the words that suggest the heaviest effect.
func heaviest(words []string) (call.Effect, string) {
	for _, v := range verbs {
		known := strings.Fields(v.words)
		if i := slices.IndexFunc(words, func(w string) bool { return slices.Contains(known, w) }); i >= 0 {
			return v.effect, words[i]
		}
	}
	return "", ""
}

package rehearse

import (
	"slices"
	"strings"
	"unicode"

	"github.com/decklog/decklog/internal/call"
)

// verbs are heaviest first. Those that overwrite, or that can do anything, are
// destructive, as they are to the protocol.
var verbs = []struct {
	effect call.Effect
	words  string
}{
	{call.Destructive, "delete remove drop destroy purge wipe erase truncate clear reset revoke cancel kill terminate stop " +
		"update edit set write overwrite replace modify patch put move rename merge apply run exec execute eval deploy refund pay transfer"},
	{call.Send, "send post publish notify reply forward invite broadcast"},
	{call.Write, "create add insert append"},
	{call.Read, "get list read search find count describe show view lookup"},
}

// guessEffect returns the heaviest effect that a word of the name suggests, and
// that word. A name that suggests none, or that joins another act to a read,
// gives "".
func guessEffect(tool string) (effect call.Effect, word string) {
	words := wordsOf(tool)
	for _, v := range verbs {
		known := strings.Fields(v.words)
		if v.effect == call.Read {
			// In mark_as_read and archive_list the word is no verb.
			if len(words) > 0 && slices.Contains(known, words[0]) && !slices.Contains(words, "and") && !slices.Contains(words, "or") {
				return v.effect, words[0]
			}
		} else if i := slices.IndexFunc(words, func(w string) bool { return slices.Contains(known, w) }); i >= 0 {
			return v.effect, words[i]
		}
	}
	return "", ""
}

// wordsOf splits a name in snake, kebab, dotted or camel case.
func wordsOf(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

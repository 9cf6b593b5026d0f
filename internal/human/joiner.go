package human

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const nonJoiner, joiner = "\u200c", "\u200d"

// joining is the scripts whose spelling needs a zero-width joiner or non-joiner.
var joining = []*unicode.RangeTable{
	unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati,
	unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer,
}

// JoinerAt reports whether s has, at byte i, a joiner that is part of a word's
// spelling, as in Persian. Anywhere else one only hides.
func JoinerAt(s string, i int) bool {
	if !strings.HasPrefix(s[i:], nonJoiner) && !strings.HasPrefix(s[i:], joiner) {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(s[:i])
	after, _ := utf8.DecodeRuneInString(s[i+len(joiner):])
	// A word can end in a virama and a joiner.
	return unicode.In(before, joining...) && (unicode.In(after, joining...) || unicode.IsMark(before))
}

// WithoutJoiners is a name as it is compared: people type it either way, and
// older rows hold it without them.
func WithoutJoiners(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, nonJoiner, ""), joiner, "")
}

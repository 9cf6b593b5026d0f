package meaning

import (
	"strings"
	"unicode"
)

// words is a short list of words, with a space before and after each. Unlike a
// map it costs nothing at start.
type words string

func (w words) has(word string) bool {
	if word == "" || len(word) > 32 || strings.ContainsAny(word, " \n\t") {
		return false
	}
	for rest := string(w); ; {
		i := strings.Index(rest, word)
		if i < 0 {
			return false
		}
		if i > 0 && rest[i-1] <= ' ' && rest[i+len(word)] <= ' ' {
			return true
		}
		rest = rest[i+len(word):]
	}
}

// NameWords splits read_file, readFile and read-file alike.
func NameWords(name string) []string {
	var spaced []rune
	before := ' '
	for _, c := range name {
		if unicode.IsUpper(c) && unicode.IsLower(before) {
			spaced = append(spaced, ' ')
		}
		spaced, before = append(spaced, unicode.ToLower(c)), c
	}
	return strings.FieldsFunc(string(spaced), func(c rune) bool { return !unicode.IsLetter(c) })
}

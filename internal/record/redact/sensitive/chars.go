package sensitive

import "strings"

// charSet is a union of the sorts of byte that the detectors tell apart.
type charSet uint16

const (
	lower charSet = 1 << iota
	upper
	digit
	joiner  // inside an identifier
	encoded // inside base64 and dotted tokens
	space
	quote
	atSign
	assigns
	escapes
	foreign // part of a character beyond ASCII
	vowel
	hex
	newline

	letter     = lower | upper
	alnum      = letter | digit
	identifier = alnum | joiner
	token      = identifier | encoded
)

var chars = func() (table [256]charSet) {
	for set, members := range map[charSet]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		joiner: "_-", encoded: "+/=.~", space: " \t\r\n", quote: "\"'`", atSign: "@", assigns: "=:>",
		escapes: "%\\\x1b", newline: "\n", vowel: "aeiouyAEIOUY", hex: "0123456789abcdefABCDEF",
	} {
		for _, c := range []byte(members) {
			table[c] |= set
		}
	}
	for c := 0x80; c < len(table); c++ {
		table[c] = foreign
	}
	return table
}()

func charsOf(text []byte) (has charSet) {
	for _, c := range text {
		has |= chars[c]
	}
	return has
}

// at is text[i], or 0 outside the text.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func is(text []byte, i int, set charSet) bool { return chars[at(text, i)]&set != 0 }

func all(text []byte, set charSet) bool { return skip(text, 0, set) == len(text) }

// skip returns the end of the run of set that starts at i.
func skip(text []byte, i int, set charSet) int {
	for i < len(text) && chars[text[i]]&set != 0 {
		i++
	}
	return i
}

// until returns the position of the next byte in set, or the end.
func until(text []byte, i int, set charSet) int {
	for i < len(text) && chars[text[i]]&set == 0 {
		i++
	}
	return i
}

// skipBack returns the start of the run of set that ends at i, going back at
// most limit bytes.
func skipBack(text []byte, i int, set charSet, limit int) int {
	for stop := max(0, i-limit); i > stop && chars[text[i-1]]&set != 0; {
		i--
	}
	return i
}

func hasAt(text []byte, i int, s string) bool {
	return i >= 0 && i+len(s) <= len(text) && string(text[i:i+len(s)]) == s
}

func toLower(c byte) byte {
	if chars[c]&upper != 0 {
		return c + 'a' - 'A'
	}
	return c
}

// wordSet is a set of short words that ignores ASCII case.
type wordSet map[string]bool

func setOf(words string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (s wordSet) has(word []byte) bool {
	var buf [24]byte
	if len(word) > len(buf) {
		return false
	}
	for i, c := range word {
		buf[i] = toLower(c)
	}
	return s[string(buf[:len(word)])]
}

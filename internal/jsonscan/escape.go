package jsonscan

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f'}

// Escape reads the escape that raw starts with, or both of a surrogate pair. A lone
// surrogate stands for itself, and a faulty escape for its own backslash.
func Escape(raw []byte) (r rune, size int) {
	if len(raw) >= 2 && shortEscapes[raw[1]] != 0 {
		return rune(shortEscapes[raw[1]]), 2
	}
	r, ok := codeUnit(raw)
	if !ok {
		return '\\', 1
	}
	if utf16.IsSurrogate(r) {
		second, _ := codeUnit(raw[6:])
		if pair := utf16.DecodeRune(r, second); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func codeUnit(raw []byte) (rune, bool) {
	if len(raw) < 6 || raw[0] != '\\' || raw[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(raw[2:6]), 16, 16)
	return rune(n), err == nil
}

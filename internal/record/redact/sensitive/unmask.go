package sensitive

import (
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// unmasked is a text in its plainest spelling: percent and backslash escapes
// decoded, and other scripts' digits and punctuation in ASCII.
type unmasked struct {
	text   []byte
	shifts []shift
}

// shift says that text[plain:] goes on from source[source:].
type shift struct{ plain, source int }

// decode respells source and reports whether that changed anything.
func (u *unmasked) decode(source []byte) bool {
	u.text, u.shifts = u.text[:0], u.shifts[:0]
	copied := 0
	for i := 0; i < len(source); {
		if i = until(source, i, escapes|foreign); i == len(source) {
			break
		}
		c, size := plainSpelling(source[i:])
		if c != unchanged {
			u.text = append(u.text, source[copied:i]...)
			if c != invisible {
				u.text = append(u.text, byte(c))
			}
			copied = i + size
			u.shifts = append(u.shifts, shift{len(u.text), copied})
		}
		i += size
	}
	if copied > 0 {
		u.text = append(u.text, source[copied:]...)
	}
	return copied > 0
}

// source turns a position in the plain text into one in the source.
func (u *unmasked) source(plain int) int {
	n := sort.Search(len(u.shifts), func(i int) bool { return u.shifts[i].plain > plain })
	if n == 0 {
		return plain
	}
	return u.shifts[n-1].source + plain - u.shifts[n-1].plain
}

const (
	unchanged = -1
	invisible = -2
)

// plainSpelling returns the byte that the start of text stands for.
func plainSpelling(text []byte) (c rune, size int) {
	switch size := colourCode(text); {
	case size > 0:
		return ' ', size
	case text[0] == '%':
		return hexByte(text, 1)
	case hasAt(text, 0, `\u00`):
		return hexByte(text, 4)
	case text[0] == '\\':
		if i := strings.IndexByte(`nrt"'/`, at(text, 1)); i >= 0 {
			return rune("\n\r\t\"'/"[i]), 2
		}
		return unchanged, 1
	}
	r, size := utf8.DecodeRune(text)
	return plainRune(r), size
}

// colourCode returns the size of the ESC[1m that text starts with, or 0.
func colourCode(text []byte) int {
	for _, escape := range [...]string{"\x1b[", `\u001b[`, `\x1b[`, `\033[`, `\e[`} {
		if text[0] != escape[0] || !hasAt(text, 0, escape) {
			continue
		}
		end := len(escape)
		for end < 32 && (is(text, end, digit) || at(text, end) == ';') {
			end++
		}
		if is(text, end, letter) {
			return end + 1
		}
	}
	return 0
}

func hexByte(text []byte, i int) (c rune, size int) {
	if !is(text, i, hex) || !is(text, i+1, hex) {
		return unchanged, 1
	}
	n, _ := strconv.ParseUint(string(text[i:i+2]), 16, 8)
	return rune(n), i + 2
}

func plainRune(r rune) rune {
	switch {
	case r >= 0x3400 && r <= 0xD7FF: // ideographs and Hangul: the common case
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	case r >= '‐' && r <= '–', r == '−':
		return '-'
	case r == 0xAD, r >= 0x200B && r <= 0x200F, r >= 0x202A && r <= 0x202E, r >= 0x2060 && r <= 0x2069, r == 0xFEFF:
		return invisible
	case unicode.IsSpace(r):
		return ' '
	case r >= '٠' && unicode.IsDigit(r):
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}
	return unchanged
}

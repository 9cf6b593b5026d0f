package human

import (
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendVisibleJSON appends JSON text with the same meaning, in which the
// control, invisible and bidi characters that JSON allows raw are \u escapes.
func AppendVisibleJSON(dst, text []byte) []byte {
	const del = 0x7f
	for {
		i := slices.IndexFunc(text, func(b byte) bool { return b >= del })
		if i < 0 {
			return append(dst, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		dst, text = append(dst, text[:i]...), text[i+size:]
		if s := string(r); Printable(s) == s {
			dst = append(dst, s...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
}

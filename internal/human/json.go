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
	for at := 0; ; {
		plain := slices.IndexFunc(text[at:], func(b byte) bool { return b >= del })
		if plain < 0 {
			return append(dst, text[at:]...)
		}
		i := at + plain
		r, size := utf8.DecodeRune(text[i:])
		dst, at = append(dst, text[at:i]...), i+size
		from := max(i-utf8.UTFMax, 0)
		if !hidden(r) || JoinerAt(string(text[from:min(at+utf8.UTFMax, len(text))]), i-from) {
			dst = utf8.AppendRune(dst, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
}

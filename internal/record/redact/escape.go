package redact

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/jsonscan"
)

// unescape decodes about limit bytes at most of the inside of a JSON string,
// and reports whether that was all. With no escape in it the text is a part of
// raw; otherwise it is appended to *buf.
func unescape(buf *[]byte, raw []byte, limit int) (text []byte, whole bool) {
	if head := raw[:min(len(raw), limit)]; bytes.IndexByte(head, '\\') < 0 {
		return head, len(head) == len(raw)
	}
	// Only a character that straddles the limit can pass it, and no escape is shorter than its text.
	start := len(*buf)
	limit = min(limit, len(raw))
	out := slices.Grow(*buf, limit+utf8.UTFMax)
	text = out[start : start+limit+utf8.UTFMax]
	i, n := 0, 0
	for i < len(raw) && n < limit {
		if c := raw[i]; c != '\\' {
			text[n] = c
			i, n = i+1, n+1
			continue
		}
		r, size := jsonscan.Escape(raw[i:])
		i, n = i+size, n+utf8.EncodeRune(text[n:], r)
	}
	*buf = out[:start+n]
	return text[:n:n], i == len(raw)
}

// unescapedSize is the length of the text that raw spells.
func unescapedSize(raw []byte) int {
	total := len(raw)
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return total
		}
		r, size := jsonscan.Escape(raw[i:])
		total += len(string(r)) - size
		raw = raw[i+size:]
	}
}

// appendEscaped appends text as the inside of a JSON string, which itself lies
// within nest other strings. Invalid UTF-8 becomes U+FFFD.
func appendEscaped(dst, text []byte, nest int) []byte {
	const hexDigits = "0123456789abcdef"
	from := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if plainASCII[c] {
			continue
		}
		if _, size := utf8.DecodeRune(text[i:]); size > 1 {
			i += size - 1
			continue
		}
		dst, from = append(dst, text[from:i]...), i+1
		switch short := strings.IndexByte("\n\r\t", c); {
		case c >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case c >= ' ':
			dst = append(appendBackslashes(dst, 2<<nest-1), c)
		case short >= 0:
			dst = append(appendBackslashes(dst, 1<<nest), "nrt"[short])
		default:
			dst = append(appendBackslashes(dst, 1<<nest), 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return append(dst, text[from:]...)
}

var plainASCII = func() (table [256]bool) {
	for c := range rune(utf8.RuneSelf) {
		table[c] = !needsEscape(c)
	}
	return table
}()

func needsEscape(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError }

func appendBackslashes(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '\\')
	}
	return dst
}

// mayHoldJSON reports whether the inside of a string starts like an object or
// a list, or like a string around one.
func mayHoldJSON(raw []byte) bool {
	for len(raw) > 0 {
		r, size := rune(raw[0]), 1
		if r == '\\' {
			r, size = jsonscan.Escape(raw)
		}
		switch r {
		case '{', '[':
			return true
		case ' ', '\n', '\r', '\t', '"', '\\':
			raw = raw[size:]
		default:
			return false
		}
	}
	return false
}

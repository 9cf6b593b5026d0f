package calllog

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/record/redact"
)

// A search compares folded text, in which neither case nor JSON's escapes make
// a difference, however often JSON has been put inside a string. Stored indexes
// depend on this form.

// AppendText appends the folded text that a Filter's Grep is looked for in.
func (r *Row) AppendText(dst []byte) []byte {
	const between = 0 // so that no match spans two fields
	for _, field := range [...]string{r.Target, r.Tool, string(r.Error), r.ToolCode} {
		dst = append(appendFolded(dst, []byte(field), false), between)
	}
	for _, body := range [...]redact.Body{r.Arguments, r.Result} {
		if json := body.JSON(); string(json) != "null" {
			dst = append(appendFolded(dst, json, true), between)
		}
	}
	if r.Truncated { // the records may be all that is left of a long list
		for _, record := range r.Records {
			_, id, _ := strings.Cut(record, ":")
			dst = append(appendFolded(dst, []byte(id), false), between)
		}
	}
	return dst
}

// AppendGrep appends the folded text that Grep asks for.
func (f Filter) AppendGrep(dst []byte) []byte {
	dst = appendFolded(dst, []byte(f.Grep), false)
	if len(dst) > 1 { // at the end of a JSON string, a backslash is folded away
		dst = bytes.TrimSuffix(dst, []byte(`\`))
	}
	return dst
}

var textBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (f Filter) findsText(r *Row) bool {
	buffer := textBuffers.Get().(*[]byte)
	defer textBuffers.Put(buffer)
	wanted := f.AppendGrep((*buffer)[:0])
	*buffer = r.AppendText(wanted)
	return bytes.Contains((*buffer)[len(wanted):], wanted)
}

func appendFolded(dst, text []byte, isJSON bool) []byte {
	for {
		dst, text = appendPlain(dst, text)
		if len(text) == 0 {
			return dst
		}
		if len(text) > 1 && text[0] == '\\' && text[1] == '"' { // by far the most common escape
			dst, text = append(dst, '"'), text[2:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		if r == '\\' {
			r, size = unescape(text, isJSON)
		}
		dst, text = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r))), text[size:]
	}
}

// appendPlain folds text up to its first backslash or byte outside ASCII. Every
// stored row passes through here, so it goes eight bytes at a time.
func appendPlain(dst, text []byte) (folded, rest []byte) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for len(text) >= 8 {
		word := binary.LittleEndian.Uint64(text)
		upper := (word + (0x80-'A')*ones) &^ (word + (0x80-'Z'-1)*ones) & tops
		dst = binary.LittleEndian.AppendUint64(dst, word|upper>>2)
		if special := (word | ((word ^ '\\'*ones) - ones)) & tops; special != 0 {
			plain := bits.TrailingZeros64(special) / 8
			return dst[:len(dst)-8+plain], text[plain:]
		}
		text = text[8:]
	}
	for ; len(text) > 0 && text[0] < utf8.RuneSelf && text[0] != '\\'; text = text[1:] {
		dst = append(dst, byte(unicode.ToLower(rune(text[0]))))
	}
	return dst, text
}

// unescape reads the run of backslashes that text starts with, and what it
// escapes. A run that escapes nothing is one backslash.
func unescape(text []byte, isJSON bool) (r rune, size int) {
	n := backslashes(text)
	if r, size = codeUnit(text); size > 0 {
		if own := n & -n; own < n { // each nesting doubles the escape's own backslashes
			return '\\', n - own
		}
		if low, more := codeUnit(text[size:]); utf16.IsSurrogate(r) && utf16.IsSurrogate(low) {
			return utf16.DecodeRune(r, low), size + more
		}
		return r, size
	}
	if n == len(text) {
		return '\\', n
	}
	if text[n] == '"' || text[n] == '/' {
		return rune(text[n]), n + 1
	}
	if i := strings.IndexByte("ntrbf", text[n]); i >= 0 && isJSON && n%2 == 1 {
		if n > 1 {
			return '\\', n - 1
		}
		return rune("\n\t\r\b\f"[i]), 2
	}
	return '\\', n
}

// codeUnit reads a \uXXXX with any number of backslashes. size is 0 if there is none.
func codeUnit(text []byte) (r rune, size int) {
	n := backslashes(text)
	if n == 0 || len(text) < n+5 || text[n] != 'u' {
		return 0, 0
	}
	unit, err := strconv.ParseUint(string(text[n+1:n+5]), 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(unit), n + 5
}

func backslashes(text []byte) (n int) {
	for n < len(text) && text[n] == '\\' {
		n++
	}
	return n
}

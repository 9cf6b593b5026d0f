package human

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewTextReader reads r as its byte-order mark says, without the mark.
// Text that has none passes unchanged.
func NewTextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, textunicode.BOMOverride(transform.Nop))
}

// ErrEmpty is ReadText's error for a file with nothing but spaces in it.
var ErrEmpty = errors.New("the file is empty")

// ReadText reads the whole of a file that a person saved.
func ReadText(r io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(NewTextReader(r), limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(text)) > limit:
		return nil, fmt.Errorf("the file is larger than %s", Bytes(limit))
	case len(bytes.TrimSpace(text)) == 0:
		return nil, ErrEmpty
	}
	return text, nil
}

// NewLineScanner reads the lines of a text file, each of at most limit bytes.
func NewLineScanner(r io.Reader, limit int) *bufio.Scanner {
	lines := bufio.NewScanner(NewTextReader(r))
	lines.Buffer(make([]byte, 64<<10), limit)
	searched := 0 // ScanLines alone would search a long line from its start after every read
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return lines
}

// Printable makes s safe to show on one line of a terminal: control, invisible
// and direction-changing characters, and bytes that are not UTF-8, become
// escapes such as \n, \x1b and \u202e.
func Printable(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if hidden(r) && !JoinerAt(s, i) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[i : i+size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[i : i+size])
		}
		i += size
	}
	return b.String()
}

// hidden reports whether r would show as nothing, or as a plain space that it is not.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Cut ends text with an ellipsis if it is longer than most bytes, so that it then fits.
func Cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("…")], "") + "…"
}

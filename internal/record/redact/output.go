package redact

import (
	"strconv"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// Marks beyond those of package sensitive. The last three are followed by a
// number, its unit and a bracket.
const (
	markCut       = "[cut]"
	markMore      = "[cut: "
	markSize      = "[redacted: "
	markMalformed = "[malformed: "
)

// output is the body being written.
type output struct {
	out  []byte
	nest int // how many strings the JSON being written lies in

	reserved  int  // bytes held back to close the open lists and objects
	full      bool // nothing more fits
	truncated bool
	marks     int // removals and cuts so far

	names []extent // the keys of the open objects
}

type extent struct{ start, end int }

// closingSize is enough for `,"[cut]#2":"[cut: 123456789 more keys]"}` and the
// quote of a string around it.
func (o *output) closingSize() int { return 42 + 5*(1<<o.nest-1) }

func (o *output) overflows() bool { return len(o.out)+o.reserved > maxBody }

func (o *output) quote() {
	if o.nest > 0 {
		o.out = appendBackslashes(o.out, 1<<o.nest-1)
	}
	o.out = append(o.out, '"')
}

func (o *output) mark(text string) {
	o.marks++
	o.quote()
	o.out = append(o.out, text...)
	o.quote()
}

// countMark writes a mark such as "[cut: 3 more items]".
func (o *output) countMark(opening string, n int, unit string) {
	o.marks++
	o.quote()
	o.out = strconv.AppendInt(append(o.out, opening...), int64(n), 10)
	o.out = append(o.out, unit...)
	if n != 1 {
		o.out = append(o.out, 's')
	}
	o.out = append(o.out, ']')
	o.quote()
}

func (o *output) cut() {
	o.truncated = true
	o.mark(markCut)
}

// masked writes the inside of a string: text with its spans masked, and then
// cut to most characters. whole is false if text is only a window.
func (o *output) masked(text []byte, spans []sensitive.Span, whole bool, most int) {
	if len(spans) == 0 && len(text) <= most && whole {
		o.out = appendEscaped(o.out, text, o.nest)
		return
	}
	safe := len(text)
	if !whole {
		for safe -= textMargin; safe > 0 && !utf8.RuneStart(text[safe]); {
			safe--
		}
	}
	from, left := 0, most
	for _, s := range spans {
		if s.Start >= safe {
			break
		}
		mark := sensitive.Marks[s.Kind]
		from += o.some(text[from:s.Start], &left)
		if from < s.Start || left < len(mark) {
			left = 0
			break
		}
		o.marks++
		o.out, from, left = append(o.out, mark...), s.End, left-len(mark)
	}
	if from < safe {
		from += o.some(text[from:safe], &left)
	}
	if from < len(text) || !whole {
		o.marks++
		o.truncated = true
		o.out = append(o.out, markCut...)
	}
}

// some writes up to *left characters of text, takes them from *left, and
// returns their size in bytes.
func (o *output) some(text []byte, left *int) (size int) {
	if len(text) <= *left {
		*left -= utf8.RuneCount(text)
		o.out = appendEscaped(o.out, text, o.nest)
		return len(text)
	}
	for ; size < len(text) && *left > 0; *left-- {
		_, n := utf8.DecodeRune(text[size:])
		size += n
	}
	o.out = appendEscaped(o.out, text[:size], o.nest)
	return size
}

// endName closes the key that was written from start on. Masking can make two
// keys equal, which many readers refuse, so a repeat gets a number. The keys
// of this object are o.names[first:].
func (o *output) endName(start, first int) {
	end := len(o.out)
	for i, n := first, 1; i < len(o.names); i++ {
		if other := o.names[i]; other.end-other.start == len(o.out)-start && string(o.out[other.start:other.end]) == string(o.out[start:]) {
			n++
			o.out = strconv.AppendInt(append(o.out[:end], '#'), int64(n), 10)
			i = first - 1
		}
	}
	o.names = append(o.names, extent{start, len(o.out)})
	o.quote()
	o.out = append(o.out, ':')
}

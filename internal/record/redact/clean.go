package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/jsonscan"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// Call is the raw material of one row.
type Call struct {
	Tool      string
	Change    bool   // not a read: ids also come from the result
	Arguments []byte // raw JSON; nil when absent. If malformed, only its size is kept
	Result    []byte // the raw result of tools/call, or nil
	Error     []byte // the raw JSON-RPC error object, or nil
	Failed    bool   // isError, or Error is set

	Base meaning.Base // without it, a relative path gives no record
}

// Cleaned is what may be stored of a call.
type Cleaned struct {
	Arguments, Result Body
	Target            string   // one line that says what the call acted on, or ""
	Records           []string // as kind:id, at most MaxRecords
	MoreRecords       bool     // the call may name records that are not in Records
	ToolCode          string   // the code that a failed tool gave itself
	Truncated         bool
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

// Clean returns what may be stored of a call. Each body is valid JSON of at
// most 4 KB, whatever came in. It is safe for concurrent use, and keeps no
// reference to c's bytes.
func Clean(c Call, r Rules) Cleaned {
	result, z := c.Result, zoneResult
	if len(c.Error) > 0 {
		result, z, c.Failed = c.Error, zoneError, true
	}
	w := walkers.Get().(*walker)
	defer w.release()
	w.call, w.rules, w.collect = c, r, len(result) > 0
	w.ofSecrets = false
	if w.tool.name != c.Tool {
		w.tool = toolFacts{name: c.Tool}
	}

	var cleaned Cleaned
	cleaned.Arguments = w.body(c.Arguments, zonePayload)
	cleaned.Truncated = w.truncated
	cleaned.Target = w.target(cleaned.Arguments.json)
	w.inResult, w.collect = true, false
	cleaned.Result = w.body(result, z)
	cleaned.Truncated = cleaned.Truncated || w.truncated
	cleaned.Records, cleaned.MoreRecords, cleaned.ToolCode = w.found.records, w.found.more, w.found.code
	return cleaned
}

func (w *walker) body(src []byte, z zone) Body {
	w.output = output{out: w.out[:0], names: w.names[:0]}
	if len(src) == 0 {
		return Body{}
	}
	w.Cursor, w.searching = jsonscan.Cursor{Src: src}, searchBytes
	found := w.found
	switch w.rules.Bodies {
	case BodiesCleaned:
		w.value(place{zone: z})
	case BodiesCount:
		w.search(place{zone: z})
		w.countMark(markSize, countItems(src, z), " item")
	default:
		w.search(place{zone: z})
		w.mark(sensitive.Marks[sensitive.Private])
	}
	switch {
	case !w.Finish():
		w.out, w.found, w.truncated = w.out[:0], found, false
		w.candidates, w.named = candidates{}, false
		w.countMark(markMalformed, len(src), " byte")
		if w.collect {
			w.echoes.noteRaw(src, sensitive.None) // a parser's complaint may quote it
		}
	case w.overflows():
		w.out = w.out[:0]
		w.cut()
	}
	return Stored(bytes.Clone(w.out))
}

// release forgets the call. A walker that a huge one made grow is not reused.
func (w *walker) release() {
	const mostBytes, mostEchoes = 1 << 20, 1 << 16
	if cap(w.arena) > mostBytes || cap(w.echoes.pending)+cap(w.echoes.known) > mostEchoes {
		return
	}
	w.echoes.reset()
	clear(w.path[:cap(w.path)])
	w.Cursor, w.call, w.rules, w.found = jsonscan.Cursor{}, Call{}, Rules{}, findings{}
	w.arena, w.inResult, w.indexed = w.arena[:0], false, false
	w.candidates, w.named, w.argv, w.hidden = candidates{}, false, argv{}, nil
	walkers.Put(w)
}

// Value returns what may be stored of one JSON value, taken as arguments.
func Value(json []byte, r Rules) (b Body, truncated bool, err error) {
	if err := Check(json); err != nil {
		return Body{}, false, err
	}
	cleaned := Clean(Call{Arguments: json}, r)
	return cleaned.Arguments, cleaned.Truncated, nil
}

// Check says where and why text is not one JSON value. It lets pass what Clean
// repairs, which is invalid UTF-8 and repeated keys. The error quotes no value.
func Check(text []byte) error {
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := d.ReadValue()
	if errors.Is(err, io.EOF) {
		return errors.New("there is no JSON value")
	}
	offset := len(text) - len(bytes.TrimLeft(text[d.InputOffset():], " \t\r\n"))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	} else if err == nil && offset < len(text) {
		err = errors.New("more text follows the value")
	}
	if err == nil {
		return nil
	}
	before := text[:min(offset, len(text))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Errorf("invalid JSON at line %d, column %d: %w", 1+bytes.Count(before, []byte("\n")), 1+len(bytes.Runes(line)), err)
}

// Altered reports whether a stored value is, or holds, a mark of removal or a
// cut. A mark that was in the original counts too: nothing tells them apart.
func Altered(jsonValue []byte) bool {
	has := func(mark string) bool { return mark != "" && bytes.Contains(jsonValue, []byte(mark)) }
	return slices.ContainsFunc(sensitive.Marks[:], has) || has(markCut) || has(markMore) || has(markSize) || has(markMalformed)
}

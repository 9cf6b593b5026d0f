package wire

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strconv"
	"time"
)

// KeepAlive is an event that clients skip.
const KeepAlive = ":\n\n"

// Event is what an SSE stream holds up to a blank line, be it only a comment.
type Event struct {
	Raw   []byte // as it was sent, with the blank line; the reader keeps no reference to it
	Name  string
	ID    []byte // nil when there is none; an empty one resets the stream's
	Retry time.Duration
	Data  []byte
	// Oversize says that the event was past MaxFrame. Data is then its Outline, and Raw is nil.
	Oversize bool
}

// IsMessage reports whether a client would read the data as JSON-RPC.
func (e Event) IsMessage() bool { return (e.Name == "" || e.Name == "message") && kind(e.Data) != 0 }

// WithData returns the event's bytes with other data. Nil leaves just the id,
// from which a client may yet resume.
func (e Event) WithData(data []byte) []byte {
	var out []byte
	if e.ID != nil {
		out = slices.Concat([]byte("id: "), e.ID, []byte("\n"))
	}
	if e.Retry > 0 {
		out = append(strconv.AppendInt(append(out, "retry: "...), e.Retry.Milliseconds(), 10), '\n')
	}
	if data == nil {
		return append(out, KeepAlive...)
	}
	return AppendEvent(out, data)
}

// AppendEvent appends a JSON message as an event that has no id.
func AppendEvent(dst, message []byte) []byte {
	dst = append(slices.Grow(dst, len(message)+32), "event: message\ndata: "...)
	return append(append(dst, OneLine(message)...), "\n\n"...)
}

// OneLine returns JSON with no line ends, which it can hold only between tokens.
func OneLine(message []byte) []byte {
	if lineEnd(message) < 0 {
		return message
	}
	return slices.DeleteFunc(bytes.Clone(message), func(c byte) bool { return c == '\r' || c == '\n' })
}

func lineEnd(b []byte) int {
	lf := bytes.IndexByte(b, '\n')
	if lf >= 0 {
		b = b[:lf]
	}
	if cr := bytes.IndexByte(b, '\r'); cr >= 0 {
		return cr
	}
	return lf
}

// EventReader reads an SSE stream in bounded memory.
type EventReader struct {
	r     *bufio.Reader
	limit int
	crlf  bool // the last line ended so
}

// NewEventReader returns a reader of events whose data is up to MaxFrame bytes.
func NewEventReader(r io.Reader) *EventReader {
	return &EventReader{r: bufio.NewReader(r), limit: MaxFrame + 1<<10}
}

// Next returns an event as soon as its blank line has come. An event that the
// end of the stream cuts short is dropped, as clients drop it.
func (er *EventReader) Next() (Event, error) {
	var raw bytes.Buffer
	var outline *Outline
	var head Event
	for fresh, inData := true, false; ; {
		text, end, err := er.piece(fresh)
		if err != nil {
			return Event{}, err
		}
		blank := fresh && len(text) == 0
		if outline == nil {
			raw.Write(text)
			if raw.Len() > er.limit {
				head, outline = parseEvent(raw.Bytes()), new(Outline)
				outline.Add(head.Data)
				inData, raw = true, bytes.Buffer{}
			}
		} else {
			if fresh {
				text, inData = bytes.CutPrefix(text, []byte("data:"))
			}
			if inData {
				outline.Add(text)
			}
		}
		if fresh = end != 0; fresh {
			ending := er.finishLine(end, blank)
			if outline == nil {
				raw.WriteString(ending)
			}
		}
		switch {
		case blank && outline != nil:
			return Event{Name: head.Name, ID: bytes.Clone(head.ID), Data: outline.Bytes(), Oversize: true}, nil
		case blank:
			return parseEvent(raw.Bytes()), nil
		}
	}
}

// piece returns what has come of a line, and the byte that ends it, if that has come too.
func (er *EventReader) piece(fresh bool) (text []byte, end byte, err error) {
	first, err := er.r.Peek(1)
	if err != nil {
		return nil, 0, err
	}
	if fresh && first[0] == 'd' {
		_, _ = er.r.Peek(len("data:")) // keeps the name in one piece; an error comes again
	}
	text, _ = er.r.Peek(er.r.Buffered())
	n := len(text)
	if i := lineEnd(text); i >= 0 {
		text, end, n = text[:i], text[i], i+1
	}
	_, err = er.r.Discard(n)
	return text, end, err
}

// finishLine reads the LF that may follow a CR. After a blank line it waits for
// one only if the stream uses CRLF, since nothing more may come for a long time.
func (er *EventReader) finishLine(end byte, blank bool) string {
	wait := end == '\r' && (!blank || er.crlf)
	if er.crlf = false; wait {
		if next, _ := er.r.Peek(1); len(next) == 1 && next[0] == '\n' {
			_, _ = er.r.Discard(1)
			er.crlf = true
			return "\r\n"
		}
	}
	return string(end)
}

func parseEvent(raw []byte) Event {
	e := Event{Raw: raw}
	for line := range bytes.Lines(bytes.TrimPrefix(raw, []byte("\xef\xbb\xbf"))) {
		for line := range bytes.SplitSeq(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")) {
			e.setField(line)
		}
	}
	return e
}

func (e *Event) setField(line []byte) {
	name, value, found := bytes.Cut(line, []byte(":"))
	if value = bytes.TrimPrefix(value, []byte(" ")); !found {
		value = []byte{}
	}
	switch string(name) {
	case "data":
		if e.Data == nil {
			e.Data = slices.Clip(value) // so that a second line does not overwrite Raw
		} else {
			e.Data = append(append(e.Data, '\n'), value...)
		}
	case "event":
		e.Name = string(value)
	case "id":
		if bytes.IndexByte(value, 0) < 0 {
			e.ID = value
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
			e.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}

package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// Line is one line of a stdio stream, without its newline.
type Line struct {
	Data []byte // the reader keeps no reference to it
	// Oversize says that the line was past the limit. Data is then its Outline.
	Oversize bool
}

// LineReader reads newline-delimited frames in bounded memory.
type LineReader struct {
	r     *bufio.Reader
	limit int
}

// NewLineReader returns a reader of lines up to MaxFrame bytes.
func NewLineReader(r io.Reader) *LineReader {
	return &LineReader{r: bufio.NewReaderSize(r, 64<<10), limit: MaxFrame}
}

// Next returns the next line that is not blank. The last needs no newline.
func (lr *LineReader) Next() (Line, error) {
	for {
		line, err := lr.read()
		line.Data = bytes.TrimPrefix(line.Data, []byte("\xef\xbb\xbf"))
		if skipSpace(line.Data, 0) < len(line.Data) || line.Oversize {
			return line, nil
		}
		if err != nil {
			return Line{}, err
		}
	}
}

func (lr *LineReader) read() (Line, error) {
	// Joining pieces once needs twice the line's size; growing a slice needs five times.
	var pieces [][]byte
	var outline *Outline
	for size := 0; ; {
		piece, err := lr.r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		if size += len(piece); size > lr.limit && outline == nil {
			outline = new(Outline)
			for _, p := range pieces {
				outline.Add(p)
			}
			pieces = nil
		}
		switch {
		case outline != nil:
			outline.Add(piece)
			if !more {
				return Line{Data: outline.Bytes(), Oversize: true}, err
			}
		case more:
			pieces = append(pieces, bytes.Clone(piece))
		case pieces == nil:
			return Line{Data: bytes.Clone(piece)}, err
		default:
			return Line{Data: bytes.Join(append(pieces, piece), nil)}, err
		}
	}
}

// ParseClient is the package's ParseClient, with the faults that only a line can have.
func (l Line) ParseClient() (Frame, *Fault) {
	if l.Oversize {
		return Split(l.Data), Oversize()
	}
	f, fault := ParseClient(l.Data)
	// Some servers end a line at a carriage return, and would find a second frame there.
	if fault == nil && bytes.IndexByte(bytes.TrimRight(l.Data, space), '\r') >= 0 {
		fault = invalid("the message has a carriage return inside it")
	}
	return f, fault
}

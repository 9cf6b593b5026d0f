package insight

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
)

const (
	maxLine = 128 << 20
	// hopeless is how many bad lines before any good one show that a file is no log.
	hopeless = 10
)

// Flaw is a line of a log file that could not be counted.
type Flaw struct {
	File  string
	Line  int
	Torn  bool // the last line, cut short: what a crash or a writer at work leaves
	Cause error
}

func (f Flaw) Error() string { return fmt.Sprintf("%s:%d: %v", f.File, f.Line, f.Cause) }

// FileReader adds the rows of JSON Lines files, plain or gzipped, to a summary.
// A flawed line is reported and the rest is counted.
type FileReader struct {
	Summary *Summary
	Filter  calllog.Filter
	Report  func(Flaw)
}

// ReadPath reads a file, or every .jsonl and .jsonl.gz file of a folder.
func (r *FileReader) ReadPath(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.readFile(ctx, path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	found := false
	for _, e := range entries {
		if name := e.Name(); !e.IsDir() && name[0] != '.' && strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".jsonl") {
			found = true
			if err := r.readFile(ctx, filepath.Join(path, name)); err != nil {
				return err
			}
		}
	}
	if !found {
		return fmt.Errorf("%s: the folder has no .jsonl or .jsonl.gz file", path)
	}
	return nil
}

func (r *FileReader) readFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.Read(ctx, path, file)
}

// Read reads one stream, which messages call name.
func (r *FileReader) Read(ctx context.Context, name string, in io.Reader) error {
	lines := human.NewLineScanner(&gunzipper{in: bufio.NewReader(in)}, maxLine)
	var (
		number, good, bad int
		held              *Flaw // reported once it is known whether it is the last line
	)
	for lines.Scan() && ctx.Err() == nil {
		number++
		// Files that were joined with cat have byte-order marks inside.
		data := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(data) == 0 {
			continue
		}
		if held != nil {
			r.Report(*held)
			held = nil
		}
		row, err := parseLine(data, &r.Filter)
		if err != nil {
			held = &Flaw{File: name, Line: number, Cause: err}
			bad++
			if bad == hopeless && good == 0 {
				return fmt.Errorf("%w; none of the first %d lines is a row, so the rest was not read", held, hopeless)
			}
			continue
		}
		good++
		if r.Filter.Match(row) {
			r.Summary.Add(row)
		}
	}
	switch err := errors.Join(lines.Err(), ctx.Err()); {
	case errors.Is(err, io.ErrUnexpectedEOF): // of the gzip stream
		if held == nil {
			held = &Flaw{File: name, Line: number + 1, Cause: errCutShort}
		}
	case errors.Is(err, bufio.ErrTooLong):
		return Flaw{File: name, Line: number + 1, Cause: fmt.Errorf("the line is longer than %d MiB", maxLine>>20)}
	case err != nil:
		return Flaw{File: name, Line: number + 1, Cause: err}
	}
	if held != nil {
		held.Torn = errors.Is(held.Cause, errCutShort)
		r.Report(*held)
	}
	return nil
}

// gunzipper unpacks a stream that is gzip, and passes any other through.
type gunzipper struct {
	in  *bufio.Reader
	out io.Reader
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.out == nil {
		g.out = g.in
		if first, _ := g.in.Peek(1); string(first) == "\x1f" { // no text starts so
			unpacked, err := gzip.NewReader(g.in)
			if err != nil {
				return 0, err
			}
			g.out = unpacked
		}
	}
	return g.out.Read(p)
}

package calllog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// Erasure removes what one workspace's rows hold about a record.
type Erasure struct {
	Workspace string
	Record    string // as kind:id
}

// Filter selects the rows that it changes.
func (e Erasure) Filter() Filter {
	return Filter{Workspace: e.Workspace, Record: redact.TypedRecord(e.Record)}
}

// Apply clears a row's bodies and target, and drops the record. Files go too, since
// a target is made from their paths. Other records keep the call in their timelines.
func (e Erasure) Apply(r *Row) {
	f := e.Filter()
	r.Arguments, r.Result, r.Sealed, r.Target, r.Truncated = redact.Body{}, redact.Body{}, nil, "", false
	r.Records = slices.DeleteFunc(slices.Clone(r.Records), func(record string) bool {
		return f.namesRecord(record) || strings.HasPrefix(record, "file:")
	})
	if !slices.Contains(r.Warnings, call.Erased) {
		r.Warnings = append(slices.Clip(r.Warnings), call.Erased)
	}
}

// Lines gives visit each line of JSON Lines, and what is to stand in its place if
// it names the record. That is empty, but not nil, for a line that is no whole row.
func (e Erasure) Lines(text io.Reader, visit func(line, erased []byte) error) (found int, err error) {
	f, lines := e.Filter(), bufio.NewReaderSize(text, 64<<10)
	quoted := appendQuoted(nil, f.Record)
	for {
		line, readErr := lines.ReadBytes('\n')
		if readErr != nil && readErr != io.EOF {
			return found, readErr
		}
		var erased []byte
		if row, err := ParseRow(line); err == nil && f.Match(row) {
			e.Apply(row)
			erased = append(row.AppendJSON(nil, true), '\n')
		} else if err != nil && bytes.Contains(line, quoted) {
			erased = []byte{}
		}
		if erased != nil {
			found++
		}
		if err := visit(line, erased); err != nil || readErr != nil {
			return found, err
		}
	}
}

// CountIn returns how many lines of a file name the record. A missing file has none.
func (e Erasure) CountIn(path string) (int, error) {
	return e.eachLine(path, os.O_RDONLY, func(*os.File, int64, []byte, []byte) error { return nil })
}

var nullMember = regexp.MustCompile(`,"\w+":null`)

// Overwrite erases in place, and pads each line to the length that it had. So
// other processes can go on appending, and whoever follows the file sees no row twice.
func (e Erasure) Overwrite(path string) (int, error) {
	return e.eachLine(path, os.O_RDWR, func(file *os.File, at int64, line, erased []byte) error {
		padded := bytes.Repeat([]byte(" "), len(bytes.TrimRight(line, "\r\n")))
		if erased = bytes.TrimSpace(erased); len(erased) > len(padded) {
			erased = nullMember.ReplaceAll(erased, nil)
		}
		if len(erased) <= len(padded) {
			copy(padded, erased)
		}
		_, err := file.WriteAt(padded, at)
		return err
	})
}

func (e Erasure) eachLine(path string, access int, change func(file *os.File, at int64, line, erased []byte) error) (int, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, access, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	var end int64
	found, err := e.Lines(file, func(line, erased []byte) error {
		at := end
		end += int64(len(line))
		if erased == nil {
			return nil
		}
		return change(file, at, line, erased)
	})
	if err == nil && found > 0 && access == os.O_RDWR {
		err = file.Sync()
	}
	return found, err
}

// Segments returns the files of a home's journals, for any store: those whose
// process still runs, and has their rows in its memory too, and the rest.
func Segments(journals string) (live, ended []string, err error) {
	names, err := listJournals(journals, "")
	for name, paths := range names {
		if hasOwner(name) {
			live = append(live, paths...)
		} else {
			ended = append(ended, paths...)
		}
	}
	return live, ended, err
}

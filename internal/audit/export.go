package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/human"
)

// maxLine is many times the longest entry that Head.Append can make.
const maxLine = 1 << 20

// Export writes every entry as it is stored, one a line, oldest first. A
// broken chain is exported too: it is evidence.
func (t Trail) Export(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	for r, err := range t.Store.Entries(ctx, t.Workspace, Query{}) {
		if err != nil {
			return err
		}
		if _, err := out.Write(append(append(out.AvailableBuffer(), r.Line...), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// VerifyExport is Trail.Verify for what Export wrote. With no workspace named,
// the export may be of any one.
func VerifyExport(ctx context.Context, export io.Reader, workspace string, against *Checkpoint) (Report, error) {
	v := newVerifier(workspace, against)
	return v.report(v.readExport(ctx, export))
}

func (v *verifier) readExport(ctx context.Context, export io.Reader) error {
	lines := human.NewLineScanner(export, maxLine)
	for line := nextLine(lines); line != nil; line = nextLine(lines) {
		if err := ctx.Err(); err != nil {
			return err
		}
		e, err := v.check(line)
		if err != nil {
			if unfinished(line) && nextLine(lines) == nil {
				return v.endedEarly(lines.Err())
			}
			return err
		}
		if err := v.accept(e); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return v.endedEarly(err)
	}
	// A failed export leaves an empty file too, and must not pass for a good one.
	if v.head.Size == 0 && len(v.against) == 0 {
		return &Fault{Problem: "the export is empty: there are no entries to verify"}
	}
	return v.finish()
}

// endedEarly explains why the next entry could not be read to its end.
func (v *verifier) endedEarly(readErr error) error {
	switch {
	case readErr == nil:
		return entryFault(v.head.Size+1, "is incomplete: the export ends in the middle of it")
	case errors.Is(readErr, bufio.ErrTooLong):
		return entryFault(v.head.Size+1, "cannot be read: its line is longer than %s", human.Bytes(maxLine))
	}
	return readErr
}

// nextLine returns the next line that is not blank, or nil.
func nextLine(lines *bufio.Scanner) []byte {
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			return line
		}
	}
	return nil
}

// unfinished reports whether line is the beginning of a JSON value.
func unfinished(line []byte) bool {
	_, err := jsontext.NewDecoder(bytes.NewReader(line), jsontext.AllowInvalidUTF8(true)).ReadValue()
	return errors.Is(err, io.ErrUnexpectedEOF)
}

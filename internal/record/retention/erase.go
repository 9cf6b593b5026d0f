package retention

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wait"
)

const dayPattern = "calls-*.jsonl.gz"

// Archived returns how many rows of an archive name the record, as far as it can be read.
func Archived(dir string, e calllog.Erasure) (rows int) {
	days, _ := fs.Glob(os.DirFS(dir), dayPattern) // the pattern is valid
	for _, day := range days {
		found, _ := eraseDay(filepath.Join(dir, day), e, io.Discard) // EraseArchive reports it
		rows += found
	}
	return rows
}

// EraseArchive rewrites each day's file that names the record. It waits for a process that
// is pruning, so call it after the store has been erased. One file that fails does not stop it.
func EraseArchive(ctx context.Context, dir string, s Store, e calllog.Erasure) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	a, err := openArchive(ctx, dir, s)
	for errors.Is(err, errBusy) && wait.For(ctx, leasePoll) {
		a, err = openArchive(ctx, dir, s)
	}
	if err != nil {
		return fmt.Errorf("open the archive %s: %w", dir, err)
	}
	defer a.close()
	entries, failures := os.ReadDir(dir)
	pending := map[string]bool{}
	for _, entry := range entries { // markers sort first
		var m marker
		if _, err := fmt.Sscanf(entry.Name(), markerFormat, &m.owner, &m.day, &m.offset); err == nil {
			pending[a.dayPath(m)] = true
		}
		if isDay, _ := filepath.Match(dayPattern, entry.Name()); !isDay {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		found, err := eraseDay(path, e, io.Discard)
		switch {
		case err != nil || found == 0:
		case pending[path]: // its marker holds an offset into the file
			err = errors.New("another store must first finish moving rows into it, with 'decklog prune'")
		default:
			err = a.rewrite(path, e)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", path, err))
		}
	}
	return failures
}

// rewrite leaves the old file or the new one after a crash. The draft holds nothing that was erased.
func (a *archive) rewrite(path string, e calllog.Erasure) error {
	draft, err := os.OpenFile(filepath.Join(a.dir, ".erasing"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	packed := gzip.NewWriter(draft)
	_, err = eraseDay(path, e, packed)
	if err := errors.Join(err, packed.Close(), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return syncDir(a.dir)
}

// eraseDay writes a day's lines as the erasure leaves them.
func eraseDay(path string, e calllog.Erasure, out io.Writer) (found int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if errors.Is(err, io.EOF) { // its only batch was cut off
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return e.Lines(text, func(line, erased []byte) error {
		if erased != nil {
			line = erased
		}
		_, err := out.Write(line)
		return err
	})
}

package retention

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/decklog/decklog/internal/record/calllog"
)

// archive is a folder of daily files, to which each batch is appended as a gzip
// member of its own. While a batch is on its way, a marker in the folder says
// where it begins, so that the next process can finish or undo it.
type archive struct {
	dir   string
	store Store
	owner string       // tells this store's markers from those of others that share the folder
	lock  *flock.Flock // the lease does not cover other stores, nor a holder that slept through its term
}

// marker is an empty file whose name says it all, so that it cannot be half written.
type marker struct {
	owner  string
	day    string
	offset int64
}

const markerFormat = ".moving-%16s-%10s-%d"

func dayOf(row *calllog.Row) string { return row.Time.UTC().Format(time.DateOnly) }

// openArchive locks the folder and settles what an interrupted process left in it.
func openArchive(ctx context.Context, dir string, s Store) (*archive, error) {
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	id := sha256.Sum256([]byte(s.ID()))
	a := &archive{dir: dir, store: s, owner: fmt.Sprintf("%x", id[:8]), lock: flock.New(filepath.Join(dir, ".lock"))}
	if locked, err := a.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errBusy
	}
	if err := a.settleAll(ctx); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *archive) close() { _ = a.lock.Close() }

func (a *archive) dayPath(m marker) string { return filepath.Join(a.dir, "calls-"+m.day+".jsonl.gz") }

func (a *archive) markerPath(m marker) string {
	return filepath.Join(a.dir, fmt.Sprintf(markerFormat, m.owner, m.day, m.offset))
}

// move appends rows of one day to its file, and deletes them from the store
// once they are on disk.
func (a *archive) move(ctx context.Context, rows []*calllog.Row) error {
	m := marker{owner: a.owner, day: dayOf(rows[0])}
	if err := a.append(&m, rows); err != nil {
		return fmt.Errorf("archive rows, which stay in the store: %w", err)
	}
	// A crash here leaves the rows in both places; settle deletes them from the store.
	return a.finish(ctx, m, rows)
}

func (a *archive) append(m *marker, rows []*calllog.Row) error {
	file, err := os.OpenFile(a.dayPath(*m), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if m.offset, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if err := os.WriteFile(a.markerPath(*m), nil, 0o600); err != nil {
		return err
	}
	if err := syncDir(a.dir); err != nil {
		return err
	}
	// A crash from here on leaves part of a member, which settle cuts off.
	if err := writeMember(file, rows); err != nil {
		// After a failed sync the member may read back whole and still not be on disk.
		return errors.Join(err, file.Truncate(m.offset))
	}
	return nil
}

func (a *archive) finish(ctx context.Context, m marker, rows []*calllog.Row) error {
	if err := a.store.DeleteCalls(ctx, rows); err != nil {
		return err
	}
	return os.Remove(a.markerPath(m))
}

func (a *archive) settleAll(ctx context.Context) error {
	entries, err := os.ReadDir(a.dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		var m marker
		if _, err := fmt.Sscanf(e.Name(), markerFormat, &m.owner, &m.day, &m.offset); err != nil {
			continue
		}
		if err := a.settle(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// settle finishes a batch that was written whole, and undoes one that was not.
func (a *archive) settle(ctx context.Context, m marker) error {
	file, err := os.OpenFile(a.dayPath(m), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Remove(a.markerPath(m))
	} else if err != nil {
		return err
	}
	defer file.Close()
	lines, err := readMember(file, m.offset)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	} else if err != nil {
		if err := cutOff(file, m.offset); err != nil {
			return err
		}
		return os.Remove(a.markerPath(m))
	}
	if m.owner != a.owner {
		return nil // only its own store can finish it, and it is in nobody's way
	}
	var rows []*calllog.Row
	for line := range bytes.Lines(lines) {
		row, err := calllog.ParseRow(line)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		rows = append(rows, row)
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return a.finish(ctx, m, rows)
}

func writeMember(file *os.File, rows []*calllog.Row) error {
	var lines []byte
	for _, row := range rows {
		lines = append(row.AppendJSON(lines, true), '\n')
	}
	packed := gzip.NewWriter(file)
	if _, err := packed.Write(lines); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return file.Sync()
}

func readMember(file *os.File, offset int64) ([]byte, error) {
	member, err := gzip.NewReader(io.NewSectionReader(file, offset, math.MaxInt64-offset))
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return io.ReadAll(member)
}

func cutOff(file *os.File, offset int64) error {
	info, err := file.Stat()
	if err != nil || info.Size() <= offset {
		return err
	}
	if err := file.Truncate(offset); err != nil {
		return err
	}
	return file.Sync()
}

// makeDir creates a folder and its parents so that they survive a power cut.
func makeDir(dir string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot, and journals its folders
		return nil
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

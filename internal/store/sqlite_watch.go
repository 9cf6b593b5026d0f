package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/decklog/decklog/internal/guard/admission"
)

// sqliteWatch notices when the files that we have open are no longer the
// store. SQLite does not: it commits to a deleted file, or lays its log over
// another's pages, and reports success.
type sqliteWatch struct {
	mu          sync.Mutex  // guards the rest
	file        fs.FileInfo // as last inspected; nil until a transaction has begun
	mark        fileMark
	replaced    bool // for good; a file that is only absent may come back
	overwritten bool // in place, so that our log must not be folded into it

	// The -wal and -shm last for as long as we have a connection.
	log         [2]fs.FileInfo
	connections int
}

var logSuffixes = [2]string{"-wal", "-shm"}

// watched runs a transaction's begin on c, unless the files have changed.
func (s *sqliteDB) watched(c *sqliteConn, begin func() error) error {
	file, err := s.checkFiles()
	if err == nil {
		err = begin()
	}
	if err != nil {
		return err
	}
	w := &s.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.watch == nil {
		c.watch = w
		w.connections++
	}
	for i, suffix := range logSuffixes {
		if w.log[i] == nil {
			w.log[i], _ = os.Stat(s.path + suffix) // a file that is not in WAL mode yet has none
		}
	}
	if w.file == nil && file != nil {
		w.file = file
		w.mark, _ = s.readMark() // the zero mark rules nothing out
	}
	return nil
}

// leave is called before a connection closes.
func (w *sqliteWatch) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.connections--
	if w.connections == 0 {
		clear(w.log[:])
	}
}

// checkFiles returns what is at the store's path, if that is still what we use.
func (s *sqliteDB) checkFiles() (fs.FileInfo, error) {
	w := &s.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	file, err := os.Stat(s.path)
	switch {
	case w.file == nil:
		return file, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, &admission.Halt{
			Cause:  fmt.Errorf("the store %s was deleted or moved while in use", s.path),
			Remedy: "Stop every decklog process that used it, put its files back if you have them, and start again; without them a new store begins",
		}
	case err != nil: // such as a folder that we may no longer enter; our files are open
	case !os.SameFile(file, w.file):
		return nil, s.errReplaced()
	case file.Size() != w.file.Size() || !file.ModTime().Equal(w.file.ModTime()):
		s.inspect(file)
	}
	for i, used := range w.log {
		if used != nil {
			now, err := os.Stat(s.path + logSuffixes[i])
			w.replaced = w.replaced || errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, used)
		}
	}
	if w.replaced || w.overwritten {
		return nil, s.errReplaced()
	}
	return file, nil
}

func (s *sqliteDB) errReplaced() error {
	return &admission.Halt{
		Cause: fmt.Errorf("the store %s was replaced while in use", s.path),
		Remedy: fmt.Sprintf("Stop every decklog process that uses it, and start them again. If you put a copy in that file's place, "+
			"first delete %[1]s-wal and %[1]s-shm, which belong to the old one, and copy it once more", s.path),
	}
}

// inspect tells a checkpoint, the only rightful writer of the file, from a copy
// over it. s.watch.mu is held.
func (s *sqliteDB) inspect(file fs.FileInfo) {
	// While erase rewrites the file its pages make no sense together. The next check looks again.
	lock := s.fileLock()
	if free, err := lock.TryRLock(); err == nil && !free {
		return
	}
	defer lock.Close()
	w := &s.watch
	mark, err := s.readMark()
	switch {
	case err != nil && file.Size() > 0 && !isForeign(err):
		// In the middle of either, the file cannot be read alone. The next check looks again.
	case mark.follows(w.mark):
		w.file, w.mark = file, mark
	default:
		w.overwritten = true
	}
}

// fileMark is read from the file alone, without its log.
type fileMark struct {
	wal        bool   // a copy by VACUUM INTO is not
	id, schema uint32 // user_version, which is drawn at creation, and schema_version
	entries    int64
}

// follows reports whether checkpoints can lead from old to m.
func (m fileMark) follows(old fileMark) bool {
	return !old.wal || m.wal && m.id == old.id && m.schema >= old.schema && m.entries >= old.entries
}

// readMark goes through SQLite: closing the file ourselves would drop the locks
// of this whole process.
func (s *sqliteDB) readMark() (m fileMark, err error) {
	ctx := context.Background()
	err = s.readSealed(func(q querier) error {
		var header []byte
		var hasTrail bool
		err := q.QueryRowContext(ctx, `SELECT substr(data, 1, 100), EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'audit_heads')
			FROM sqlite_dbpage WHERE pgno = 1`).Scan(&header, &hasTrail)
		if err != nil {
			return err
		}
		m = fileMark{wal: header[18] == 2, schema: binary.BigEndian.Uint32(header[40:]), id: binary.BigEndian.Uint32(header[60:])}
		if hasTrail {
			m.entries, err = countEntries(ctx, q)
		}
		return err
	})
	if err != nil {
		return fileMark{}, err
	}
	return m, nil
}

func countEntries(ctx context.Context, q querier) (n int64, err error) {
	err = q.QueryRowContext(ctx, `SELECT coalesce(sum(size), 0) FROM audit_heads`).Scan(&n)
	return n, err
}

// checkEntries notices a restore that went through SQLite, such as the shell's
// .restore: the trail is shorter than we left it. c is the writer.
func (s *sqliteDB) checkEntries(ctx context.Context, c *sqliteConn) error {
	entries, err := countEntries(ctx, c)
	if err != nil || entries >= s.entries {
		return err
	}
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.watch.replaced = true
	return s.errReplaced()
}

// wasOverwritten looks at the file once more.
func (s *sqliteDB) wasOverwritten() bool {
	_, _ = s.checkFiles() // only for what it notes
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	return s.watch.overwritten
}

package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	sqliteReaders = 4
	// maxLockWait ends the wait of a caller whose context would not.
	maxLockWait = 30 * time.Second
)

// writerOptions: macOS syncs only with fullfsync; the log is folded into the
// file every 16 MiB, and cut back if a long read made it grow past that. A file
// restored from VACUUM INTO has lost its journal mode.
const writerOptions = "mode=rw&_pragma=fullfsync(1)&_pragma=temp_store(MEMORY)&_pragma=journal_mode(WAL)" +
	"&_pragma=wal_autocheckpoint(2048)&_pragma=journal_size_limit(33554432)"

type sqliteDB struct {
	path            string
	readers, writer *sqlitePool
	lockWait        time.Duration
	watch           sqliteWatch
	entries         int64 // in the audit trail, at our last synced commit; the writer's user has it
}

func openSQLite(location string) (database, string, error) {
	path, err := filepath.Abs(location)
	if err != nil {
		return nil, "", err
	}
	_, _ = driver.Fdatasync(true) // as SQLite's usual builds do; some systems have none
	s := &sqliteDB{path: path, lockWait: maxLockWait}
	readers, err := s.open("mode=rw")
	if err != nil {
		return nil, "", err
	}
	writer, err := s.open(writerOptions)
	if err != nil {
		return nil, "", errors.Join(err, readers.Close())
	}
	s.readers, s.writer = newSQLitePool(readers, sqliteReaders), newSQLitePool(writer, 1)
	return s, path, nil
}

// open sets no busy timeout: whileBusy does the waiting.
func (s *sqliteDB) open(options string) (*sql.DB, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"), RawQuery: options}
	return sql.Open("sqlite", uri.String())
}

func (s *sqliteDB) write(ctx context.Context, d durability, do func(querier) error) error {
	pragma := `PRAGMA synchronous = FULL`
	if d == unsynced {
		pragma = `PRAGMA synchronous = NORMAL`
	}
	return s.nameHolder(s.writer.with(ctx, func(c *sqliteConn) (err error) {
		if err := s.watched(c, func() error { return c.begin(ctx, s.lockWait, pragma, `BEGIN IMMEDIATE`) }); err != nil {
			return err
		}
		committed := false
		defer func() {
			if !committed {
				c.rollback()
			}
		}()
		if err := s.checkEntries(ctx, c); err != nil {
			return err
		}
		if err := do(c); err != nil {
			return err
		}
		entries := s.entries
		if d == synced {
			if entries, err = countEntries(ctx, c); err != nil {
				return err
			}
		}
		if _, err := c.ExecContext(ctx, `COMMIT`); err != nil {
			return err
		}
		committed, s.entries = true, entries
		_, err = s.checkFiles() // they may have gone while we waited for the lock
		return err
	}))
}

func (s *sqliteDB) read(ctx context.Context, do func(querier) error) error {
	return s.nameHolder(s.readers.with(ctx, func(c *sqliteConn) error {
		// The first read can find another process recovering or removing the log.
		err := s.watched(c, func() error {
			return c.begin(ctx, s.lockWait, `PRAGMA query_only = ON`, `BEGIN`, `SELECT 1 FROM sqlite_schema LIMIT 1`)
		})
		if s.isSealed(err) {
			return s.readSealed(do)
		} else if err != nil {
			return err
		}
		defer c.rollback()
		return do(c)
	}))
}

// nameHolder adds to a wait that ran out who is in the way.
func (s *sqliteDB) nameHolder(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if holder := lockHolder(s.path); holder != "" {
		return &lockedError{path: s.path, holder: holder}
	}
	return err
}

type lockedError struct{ path, holder string }

func (e *lockedError) Error() string {
	return fmt.Sprintf("the database %s is locked by another process: %s", e.path, e.holder)
}

func (e *lockedError) Unwrap() error { return context.DeadlineExceeded }

func (s *sqliteDB) readSealed(do func(querier) error) error {
	db, err := s.open("mode=ro&immutable=1")
	if err != nil {
		return err
	}
	defer db.Close()
	return do(db)
}

// isSealed reports whether a read failed only because no write-ahead log can
// be made, as in a read-only folder. With no log, the file alone is the truth.
func (s *sqliteDB) isSealed(err error) bool {
	if code := sqliteCode(err); code != codes.SQLITE_READONLY && code != codes.SQLITE_CANTOPEN {
		return false
	}
	file, fileErr := os.Stat(s.path)
	return fileErr == nil && file.Size() > 0 && isMissing(s.path+"-wal")
}

func (s *sqliteDB) fileLock() *flock.Flock {
	return flock.New(s.path+".lock", flock.SetPermissions(0o600))
}

func (s *sqliteDB) alone(ctx context.Context, do func(*sql.DB) error) error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	if file, err := os.Stat(s.path); err == nil && file.IsDir() { // a lock file would say that a store has been here
		return fmt.Errorf("%s is a folder", s.path)
	}
	lock := s.fileLock()
	waiting, cancel := context.WithTimeout(ctx, s.lockWait)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 2*time.Millisecond); err != nil {
		return s.nameHolder(fmt.Errorf("wait for %s: %w", lock.Path(), err))
	}
	defer lock.Close()
	if err := s.setLogAside(); err != nil {
		return err
	}
	// SQLite gives its other files this one's mode. An existing file must not
	// be opened here: closing it would drop the locks of this whole process.
	settings := pageSettings
	if f, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
		settings += fmt.Sprintf(`PRAGMA user_version = %d;`, rand.Int32()) // see fileMark
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	db, err := s.open("mode=rw&_txlock=immediate&_pragma=synchronous(NORMAL)")
	if err != nil {
		return err
	}
	defer db.Close()
	return s.nameHolder(whileBusy(ctx, s.lockWait, func() error {
		if _, err := db.ExecContext(ctx, settings+`PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
		return do(db)
	}))
}

// setLogAside keeps a write-ahead log whose database is gone. It may hold all that
// a moved database lacks, and SQLite would delete it, or share its index with a
// process that still uses it.
func (s *sqliteDB) setLogAside() error {
	if !isMissing(s.path) {
		return nil
	}
	if log, err := os.Stat(s.path + "-wal"); err == nil {
		if err := os.Rename(s.path+"-wal", fmt.Sprintf("%s-wal.%d", s.path, log.ModTime().UnixMilli())); err != nil {
			return err
		}
	}
	return os.RemoveAll(s.path + "-shm")
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// pageSettings stay with the file, and only act on a new one.
const pageSettings = `PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL;`

// whileBusy repeats try until no other process is in its way. SQLite's own
// handler backs off to 100 ms and ignores ctx, so the longest waiter is the
// least likely to win. This one looks at least every millisecond, and slows
// down only behind a lock that is held far longer than ours are.
func whileBusy(ctx context.Context, limit time.Duration, try func() error) error {
	start := time.Now()
	for {
		err := try()
		if sqliteCode(err) != codes.SQLITE_BUSY {
			return err
		}
		waited := time.Since(start)
		if ctx.Err() != nil || waited > limit {
			return fmt.Errorf("the database is locked by another process: %w", cmp.Or(ctx.Err(), context.DeadlineExceeded))
		}
		pause := 100*time.Microsecond + rand.N(300*time.Microsecond)
		if waited > 500*time.Millisecond {
			pause *= 10
		}
		time.Sleep(pause)
	}
}

// sqliteCode returns an error's primary result code, or 0.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*driver.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// isDamage reports whether the file is one that migrating cannot mend.
func isDamage(err error) bool { return sqliteCode(err) == codes.SQLITE_CORRUPT || isForeign(err) }

func isForeign(err error) bool { return sqliteCode(err) == codes.SQLITE_NOTADB }

func (s *sqliteDB) close() error {
	if s.wasOverwritten() {
		return nil // the last connection to close would write the old log over the copy
	}
	return errors.Join(s.readers.close(), s.writer.close())
}

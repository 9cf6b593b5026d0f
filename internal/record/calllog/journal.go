package calllog

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// A journal is a lock file, <store>-<owner>.lock, and segments of JSON lines,
// <store>-<owner>.<n>.jsonl. Its owner holds the lock for as long as it lives.
const (
	lockSuffix    = ".lock"
	segmentSuffix = ".jsonl"
)

// storePrefix starts the names of one store's journals. A database in the same
// home counts by its place there, so a home can be moved or restored elsewhere.
func storePrefix(dir, storeID string) string {
	if home, err := filepath.Abs(filepath.Dir(dir)); err == nil {
		if inside, err := filepath.Rel(home, storeID); err == nil && filepath.IsLocal(inside) {
			storeID = filepath.ToSlash(inside)
		}
	}
	sum := sha256.Sum256([]byte(storeID))
	return fmt.Sprintf("%x-", sum[:8])
}

// StorePrefix is the same for other files that a home keeps for one store.
func StorePrefix(journals, storeID string) string { return storePrefix(journals, storeID) }

func journalLock(name string) *flock.Flock {
	return flock.New(name+lockSuffix, flock.SetPermissions(0o600))
}

// removeLock deletes a lock file that the caller holds.
func removeLock(lock *flock.Flock) {
	err := os.Remove(lock.Path())
	lock.Close()
	if err != nil { // Windows deletes only what nobody has open
		os.Remove(lock.Path())
	}
}

// journal makes this process's segments. It has no files until the first.
type journal struct {
	dir, prefix string

	mu       sync.Mutex // guards the rest
	lock     *flock.Flock
	segments int
}

func (j *journal) newSegment() (*segment, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lock == nil || !holdsItsFile(j.lock) {
		if err := j.claim(); err != nil {
			return nil, err
		}
	}
	j.segments++
	path := fmt.Sprintf("%s.%08d%s", strings.TrimSuffix(j.lock.Path(), lockSuffix), j.segments, segmentSuffix)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &segment{path: path, file: file}, nil
}

// claim locks a new name. Between the creation of its file and the lock,
// another process can take it for a dead owner's; then the name is given up.
func (j *journal) claim() error {
	if j.lock != nil { // somebody deleted its file
		j.lock.Close()
		j.lock = nil
	}
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return err
	}
	for range 100 {
		lock := journalLock(filepath.Join(j.dir, j.prefix+strings.ToLower(rand.Text()[:16])))
		locked, err := lock.TryLock()
		if locked && holdsItsFile(lock) {
			j.lock = lock
			return nil
		}
		lock.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			os.Remove(lock.Path())
			return err
		}
	}
	return errors.New("no journal could be locked")
}

// rescue moves an open segment whose file was deleted or moved to a new file.
func (j *journal) rescue(s *segment) error {
	next, err := j.newSegment()
	if err != nil {
		return err
	}
	if _, err := io.Copy(next.file, io.NewSectionReader(s.file, 0, s.size)); err != nil {
		return errors.Join(err, next.file.Close(), os.Remove(next.path))
	}
	s.file.Close()
	s.path, s.file = next.path, next.file
	return nil
}

func holdsItsFile(lock *flock.Flock) bool { return isNamed(lock.Stat, lock.Path()) }

// isNamed reports whether an open file is the one at path.
func isNamed(stat func() (fs.FileInfo, error), path string) bool {
	held, heldErr := stat()
	named, namedErr := os.Stat(path)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// release leaves whatever segments remain to the next process.
func (j *journal) release() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lock != nil {
		removeLock(j.lock)
		j.lock = nil
	}
}

// segment is one file of a journal: on a working store, one batch.
type segment struct {
	path  string
	file  *os.File // nil once sealed
	size  int64
	count int
	rows  []*Row // a copy of the file, unless the store has been down
}

// append writes the lines of some rows, or none of them.
func (s *segment) append(lines []byte, rows int) error {
	if _, err := s.file.WriteAt(lines, s.size); err != nil {
		return errors.Join(err, s.file.Truncate(s.size))
	}
	s.size += int64(len(lines))
	s.count += rows
	return nil
}

func (s *segment) inMemory() bool { return len(s.rows) == s.count }

// isGone reports whether an open segment has rows that no other process can find.
func (s *segment) isGone() bool { return s.count > 0 && !isNamed(s.file.Stat, s.path) }

func (s *segment) seal() {
	s.file.Close()
	s.file = nil
}

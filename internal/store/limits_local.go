package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
)

// Reads go on while the database cannot be written, and their limits must hold
// meanwhile, in a process that starts then too. So the home has a small file for
// each counter: what the database last counted, and the calls that it has missed.

const (
	peekWait = 500 * time.Millisecond // for a database that may be readable still
	peekGap  = 10 * time.Second       // after it was not
	// localLockWait is long only behind a process that has been stopped.
	localLockWait = 2 * time.Second
	localSlots    = 64
	localSuffix   = ".count"
)

// localCounts is the folder of those files. With no dir it keeps nothing.
type localCounts struct {
	dir, store string
	nextPeek   atomic.Int64 // in Unix milliseconds
	mu         sync.Mutex   // queues this process's callers for the lock file
}

// localCount is one file. It is written in place, which a full disk allows.
type localCount struct {
	Stored group             // written under the chain lock
	Missed [localSlots]group // written under the lock file
}

// group is calls that will all have left their window by a time.
type group struct{ Until, Calls int64 }

func (g group) at(now int64) int64 {
	if g.Until <= now {
		return 0
	}
	return g.Calls
}

func (c *localCount) missed(now int64) (calls int64) {
	for _, g := range c.Missed {
		calls += g.at(now)
	}
	return calls
}

// freeAt returns when the count next has room, which is now unless it is full.
func (c *localCount) freeAt(now int64, limit policy.Limit) int64 {
	groups := append([]group{c.Stored}, c.Missed[:]...)
	slices.SortFunc(groups, func(a, b group) int { return cmp.Compare(b.Until, a.Until) })
	room := limit.Size() - limit.Weight()
	for _, g := range groups {
		room -= g.at(now)
		if room < 0 {
			return g.Until
		}
	}
	return now
}

// add rounds the call's leaving up, so that a window's calls fit in the slots.
func (c *localCount) add(now int64, limit policy.Limit, weight int64) {
	slot, until := &c.Missed[0], int64(never)
	if window(limit) > 0 {
		n := (now+window(limit))/slotWidth(limit) + 1
		slot, until = &c.Missed[n%localSlots], n*slotWidth(limit)
	}
	*slot = group{max(slot.Until, until), slot.at(now) + weight}
}

func slotWidth(limit policy.Limit) int64 { return window(limit)/(localSlots-2) + 1 }

// KeepCountsIn names the folder that CountLocally needs. Call it before any other method.
func (s *Store) KeepCountsIn(dir string) { s.local.dir, s.local.store = dir, s.id }

func (l *localCounts) path(workspace, counter string) string {
	if l.dir == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", l.store, workspace, counter))
	return filepath.Join(l.dir, fmt.Sprintf("%x", sum[:16])+localSuffix)
}

// readCount takes what a file lacks for no calls.
func readCount(path string) (c localCount, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	at := func(i int) int64 {
		if len(data) < 8*(i+1) {
			return 0
		}
		return int64(binary.BigEndian.Uint64(data[8*i:]))
	}
	c.Stored = group{at(0), at(1)}
	for i := range c.Missed {
		c.Missed[i] = group{at(2*i + 2), at(2*i + 3)}
	}
	return c, err
}

// readRedated takes calls that were counted by a clock that was ahead as made now.
func readRedated(path string, now int64, limit policy.Limit) (localCount, error) {
	c, err := readCount(path)
	if err != nil || window(limit) == 0 {
		return c, err
	}
	read, last := c, now+window(limit)
	redate := func(g *group) {
		if g.Until > last+slotWidth(limit)+clock.Tolerance.Milliseconds() {
			g.Until = last
		}
	}
	redate(&c.Stored)
	for i := range c.Missed {
		redate(&c.Missed[i])
	}
	if c != read {
		err = writeGroups(path, 0, append([]group{c.Stored}, c.Missed[:]...)...)
	}
	return c, err
}

// writeGroups overwrites a file's groups from the first given on; Stored is 0.
func writeGroups(path string, first int64, groups ...group) error {
	var data []byte
	for _, g := range groups {
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(g.Until)), uint64(g.Calls))
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.Mkdir(filepath.Dir(path), 0o700) // not the home, if that is gone; the next open tells
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 16*first)
	return errors.Join(err, f.Close())
}

// locked runs do while no other process of the home counts locally.
func (l *localCounts) locked(ctx context.Context, do func() error) error {
	ctx, cancel := context.WithTimeout(ctx, localLockWait)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = os.Mkdir(l.dir, 0o700) // the lock tells
	lock := flock.New(filepath.Join(l.dir, "lock"), flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

// CountLocally decides a read's limits when Admit cannot. The call goes on counting
// on this home once the database is back. A budget is never passed, so it refuses
// the read where other nodes may be spending it too.
func (s *Store) CountLocally(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) (admission.Verdict, error) {
	if s.dialect == postgres && slices.ContainsFunc(limits, isEnforcedBudget) {
		return admission.Verdict{}, errShared
	}
	stored, at := s.peekCounters(ctx, workspace, key, now, limits), now.UnixMilli()
	var c claim
	err := s.local.locked(ctx, func() (err error) {
		paths, counts := make([]string, len(limits)), make([]localCount, len(limits))
		for i, limit := range limits {
			paths[i] = s.local.path(workspace, newCounterID(limit, key).name())
			if counts[i], err = readRedated(paths[i], at, limit); err != nil {
				return err
			}
			count := &counts[i]
			// The file may know of an amount that was committed after the peek.
			if stored != nil && (!limit.IsBudget() || stored[i].held().at(at) > count.Stored.at(at)) {
				count.Stored = stored[i].held()
			}
			_ = c.fit(limit, count.Stored.at(at)+count.missed(at), at, func() (int64, error) { return count.freeAt(at, limit), nil })
		}
		for i := 0; i < len(limits) && c.over == nil && err == nil; i++ {
			counts[i].add(at, limits[i], c.weights[i])
			err = writeGroups(paths[i], 1, counts[i].Missed[:]...)
		}
		return err
	})
	return admission.Verdict{Over: c.over, Warned: c.warned && c.over == nil}, during("count a call in the home", err)
}

func isEnforcedBudget(l policy.Limit) bool { return l.IsBudget() && !l.Advisory }

// apartFromLocalCounts keeps a process that has yet to learn that the database is
// back from spending, in the home, what a batch is spending too.
func (s *Store) apartFromLocalCounts(ctx context.Context, b admission.Batch, admit func() error) error {
	spends := func(r admission.Request) bool { return slices.ContainsFunc(r.Limits, isEnforcedBudget) }
	if s.dialect == postgres || s.local.dir == "" || !slices.ContainsFunc(b.Requests, spends) {
		return admit()
	}
	return s.local.locked(ctx, admit)
}

// peekCounters returns the database's counter for each limit, or nil. One that is
// locked or read-only knows of other homes' calls too.
func (s *Store) peekCounters(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) []*counter {
	if now.UnixMilli() < s.local.nextPeek.Load() {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, peekWait)
	defer cancel()
	c, err := s.peek(bounded, workspace, key, now, limits)
	if err != nil && ctx.Err() == nil {
		s.local.nextPeek.Store(now.Add(peekGap).UnixMilli())
	}
	return c.counters
}

// SweepLocalCounts removes the files whose calls have all left their windows.
func (s *Store) SweepLocalCounts(ctx context.Context, now time.Time) {
	files, _ := os.ReadDir(s.local.dir) // there is none until a limit is used
	old := now.Add(-clockSkew).UnixMilli()
	for _, file := range files {
		if path := filepath.Join(s.local.dir, file.Name()); filepath.Ext(path) == localSuffix {
			_ = s.local.locked(ctx, func() error { // the next sweep tries again
				c, err := readCount(path)
				if err != nil || c.Stored.at(old)+c.missed(old) > 0 {
					return err
				}
				return os.Remove(path)
			})
		}
	}
}

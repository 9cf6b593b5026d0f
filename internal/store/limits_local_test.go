package store

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/store/storetest"
)

func nodeIn(t *testing.T, location, counts string) *node {
	n := newNode(t, location)
	n.KeepCountsIn(counts)
	return n
}

// away is a new process of n's home, which cannot reach the database.
func (n *node) away() *Store {
	s := open(n.t, "postgres://127.0.0.1:1/none")
	s.local.dir, s.local.store = n.local.dir, n.local.store
	s.local.nextPeek.Store(never)
	return s
}

func (n *node) countLocally(s *Store, r admission.Request) admission.Verdict {
	n.t.Helper()
	v, err := s.CountLocally(n.t.Context(), r.Workspace, r.Key, r.Time, r.Limits)
	n.check(err)
	return v
}

func TestACountHoldsThroughAnOutage(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		n, limit := nodeIn(t, location, filepath.Join(t.TempDir(), "limits")), keyLimit("l", 3, time.Hour)
		want := func(s *Store, key string, at time.Duration, ok bool) {
			t.Helper()
			if v := n.countLocally(s, readRequest(key, at, limit)); v.OK() != ok || !ok && v.Over.RetryAfter != time.Hour-at {
				t.Errorf("%s at %v: got %+v", key, at, v.Over)
			}
		}
		n.wantRetry(readRequest("ana", 0, limit), 0)
		n.wantRetry(readRequest("ana", 0, limit), 0)
		want(n.away(), "ana", 10*time.Minute, true)
		want(n.away(), "ana", 10*time.Minute, false)
		want(n.away(), "bo", 10*time.Minute, true)

		// The database is back, and has missed a call.
		n.wantRetry(readRequest("ana", 20*time.Minute, limit), 40*time.Minute)
		for range 2 {
			n.wantRetry(readRequest("ana", time.Hour, limit), 0)
		}
		if n.admit(readRequest("ana", time.Hour, limit)).OK() {
			t.Error("the missed call left its window early")
		}

		// Another home learns the count from a database that it can only read.
		for range 3 {
			n.wantRetry(readRequest("cy", 0, limit), 0)
		}
		want(nodeIn(t, location, t.TempDir()).Store, "cy", time.Minute, false)

		n.SweepLocalCounts(t.Context(), limitEpoch.Add(30*time.Minute))
		n.wantCountFiles(3)
		n.SweepLocalCounts(t.Context(), limitEpoch.Add(3*time.Hour))
		n.wantCountFiles(0)
	})
}

func (n *node) wantCountFiles(want int) {
	n.t.Helper()
	if files, err := filepath.Glob(filepath.Join(n.local.dir, "*"+localSuffix)); err != nil || len(files) != want {
		n.t.Errorf("got the files %q, %v; want %d", files, err, want)
	}
}

func TestNoRunOfOutagesLetsAWindowOverflow(t *testing.T) {
	n, random := nodeIn(t, filepath.Join(t.TempDir(), "db"), t.TempDir()), rand.New(rand.NewPCG(8, 8))
	limits := []policy.Limit{keyLimit("sliding", 4, time.Minute), keyLimit("for ever", 70, 0)}
	var ran []time.Duration
	var at time.Duration
	away, down := n.away(), false
	for range 400 {
		at += time.Duration(random.IntN(15_000)) * time.Millisecond
		down = down != (random.IntN(6) == 0)
		if r := readRequest("ana", at, limits...); down && n.countLocally(away, r).OK() || !down && n.admit(r).OK() {
			ran = append(ran, at)
		}
		if first, _ := slices.BinarySearch(ran, at-time.Minute+1); len(ran)-first > 4 {
			t.Fatalf("%v ran within a minute", ran[first:])
		}
	}
	if len(ran) != 70 {
		t.Errorf("%d calls ran under a limit of 70", len(ran))
	}
}

func TestACallThatCannotBeCountedAnywhereIsAnError(t *testing.T) {
	home := t.TempDir()
	n := nodeIn(t, filepath.Join(t.TempDir(), "db"), filepath.Join(home, "limits"))
	n.check(os.Remove(home))
	if _, err := n.away().CountLocally(t.Context(), "w", "ana", limitEpoch, []policy.Limit{keyLimit("l", 1, time.Hour)}); err == nil {
		t.Error("a call was counted in a home that is gone")
	}
}

func TestACallCountedLocallyUnderAFastClockJamsNothing(t *testing.T) {
	n, limit := nodeIn(t, filepath.Join(t.TempDir(), "db"), t.TempDir()), keyLimit("l", 1, time.Hour)
	n.countLocally(n.away(), readRequest("ana", 40*24*time.Hour, limit))
	n.wantRetry(readRequest("ana", 0, limit), time.Hour)
	n.wantRetry(readRequest("ana", time.Hour, limit), 0)
}

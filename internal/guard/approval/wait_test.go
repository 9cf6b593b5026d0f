package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/call"

	"github.com/decklog/decklog/internal/home"
)

// These tests are about time, so they use a fake clock and a store in memory.
// Package store tests the desk on the real databases.

type countingStore struct {
	Store

	mu       sync.Mutex
	approved []string
	down     bool
	queries  int
}

func (s *countingStore) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *countingStore) Approval(ctx context.Context, _, id string) (Approval, error) {
	pending, err := s.PendingApprovals(ctx, []string{id})
	if len(pending) == 1 {
		return Approval{ID: id, State: Pending}, err
	}
	return Approval{ID: id, State: Approved}, err
}

func (*countingStore) NoteWaiting(context.Context, string, time.Time, call.Code) error { return nil }

func (s *countingStore) PendingApprovals(ctx context.Context, ids []string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queries++
	if s.down {
		return nil, errors.New("down")
	}
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(s.approved, id) }), ctx.Err()
}

func TestWaitersShareOnePollAndNoticeWithin100ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 100
		s := &countingStore{}
		desk := NewDesk(s, home.Key{})
		woken := make(chan Approval)
		for i := range waiters {
			go func() {
				a, _ := desk.Wait(t.Context(), "w", fmt.Sprint(i))
				woken <- a
			}()
			synctest.Wait()
		}
		time.Sleep(10 * time.Second)
		s.change(func() {
			if polls := s.queries - waiters; polls > 150 {
				t.Errorf("%d polls in 10 s", polls)
			}
		})
		// In this order, the one that leaves is always the one that polls.
		for i := range waiters {
			start := time.Now()
			s.change(func() { s.approved = append(s.approved, fmt.Sprint(i)) })
			if a := <-woken; a.ID != fmt.Sprint(i) || a.State != Approved || time.Since(start) > 100*time.Millisecond {
				t.Errorf("waiter %d: got %+v after %v", i, a, time.Since(start))
			}
		}
	})
}

func TestWaitThatEndsGivesTheLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk := NewDesk(&countingStore{}, home.Key{})
		for _, wait := range []time.Duration{0, 45 * time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			start := time.Now()
			if a, err := desk.Wait(ctx, "w", "1"); err != nil || a.State != Pending || time.Since(start) != wait {
				t.Errorf("wait of %v: got %+v, %v after %v", wait, a, err, time.Since(start))
			}
			cancel()
		}
	})
}

func TestWaitRidesOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &countingStore{}
		time.AfterFunc(time.Second, func() { s.change(func() { s.down = true }) })
		time.AfterFunc(time.Minute, func() { s.change(func() { s.down, s.approved = false, []string{"1"} }) })
		if a, err := NewDesk(s, home.Key{}).Wait(t.Context(), "w", "1"); err != nil || a.State != Approved {
			t.Errorf("got %+v, %v", a, err)
		}
	})
}

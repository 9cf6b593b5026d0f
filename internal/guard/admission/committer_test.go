package admission

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

// These tests are about queueing and time, so they use a scripted store and a
// fake clock. Package store tests the committer on the real databases.

type scriptedStore struct {
	mu        sync.Mutex
	behaviour func(context.Context, Batch) error
	commits   []string // each batch that succeeded
}

func (s *scriptedStore) Admit(ctx context.Context, b Batch) ([]Verdict, error) {
	s.mu.Lock()
	behaviour := s.behaviour
	s.mu.Unlock()
	if behaviour != nil {
		if err := behaviour(ctx, b); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if text := describe(b); text != "" {
		s.commits = append(s.commits, text)
	}
	return make([]Verdict, len(b.Requests)), nil
}

func (s *scriptedStore) behave(b func(context.Context, Batch) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = b
}

func (s *scriptedStore) want(t *testing.T, commits ...string) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.commits, commits) {
		t.Errorf("commits are %q, want %q", s.commits, commits)
	}
}

// describe writes a request as its key, a note as call:outcome, and doubt as "?".
func describe(b Batch) string {
	var parts []string
	for _, n := range b.Notes {
		parts = append(parts, n.Event.Call+":"+string(n.Event.Outcome))
		if n.Doubtful {
			parts[len(parts)-1] += "?"
		}
	}
	for _, r := range b.Requests {
		parts = append(parts, r.Key)
	}
	return strings.Join(parts, " ")
}

func taking(d time.Duration) func(context.Context, Batch) error {
	return func(context.Context, Batch) error { time.Sleep(d); return nil }
}

func failing(err error) func(context.Context, Batch) error {
	return func(context.Context, Batch) error { return err }
}

func locked(ctx context.Context, _ Batch) error { <-ctx.Done(); return ErrUnreached }

func change(id string) Request {
	return Request{Workspace: "w", Key: id, Change: true, Events: []audit.Event{{Kind: audit.Intent, Call: id}}}
}

func outcome(id string) audit.Event {
	return audit.Event{Kind: audit.Result, Call: id, Outcome: audit.Succeeded}
}

func inBubble(t *testing.T, test func(*testing.T, *Committer, *scriptedStore)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scriptedStore{}
		c := New(s, slog.New(slog.DiscardHandler))
		defer c.Close()
		test(t, c, s)
	})
}

func wantAdmitted(t *testing.T, receipts ...*Receipt) {
	t.Helper()
	for _, r := range receipts {
		if v, err := r.Wait(); err != nil || !v.OK() {
			t.Errorf("%s: got %+v, %v", r.request.Key, v, err)
		}
	}
}

func wantError(t *testing.T, receipts ...*Receipt) {
	t.Helper()
	for _, r := range receipts {
		if _, err := r.Wait(); err == nil {
			t.Errorf("%s was admitted", r.request.Key)
		}
	}
}

func TestCallsDuringACommitShareTheNextInOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		s.behave(taking(time.Millisecond))
		first := c.Submit(change("a"))
		synctest.Wait()
		wantAdmitted(t, first, c.Submit(change("b")), c.Submit(change("c")), c.Submit(change("d")))
		s.want(t, "a", "b c d")
	})
}

func TestNoteRidesWithAnIntentOrGoesAloneWithin50ms(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		c.Note("w", outcome("a"))
		time.Sleep(5 * time.Millisecond)
		wantAdmitted(t, c.Submit(Request{Workspace: "w", Key: "read"})) // has no sync to share
		wantAdmitted(t, c.Submit(change("b")))
		c.Note("w", outcome("b"))
		time.Sleep(50 * time.Millisecond)
		s.want(t, "read", "a:succeeded b", "b:succeeded")
	})
}

func TestWaitsOnALockedStoreDoNotStackUp(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		s.behave(locked)
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				start := time.Now()
				wantError(t, c.Submit(change(fmt.Sprint(i))))
				if waited := time.Since(start); waited > 5*time.Second {
					t.Errorf("call %d waited %v", i, waited)
				}
			})
			time.Sleep(100 * time.Millisecond)
		}
		wg.Wait()
		start := time.Now()
		wantError(t, c.Submit(change("next")))
		if waited := time.Since(start); !c.Down() || waited > time.Second {
			t.Errorf("Down is %v, and the next call waited %v", c.Down(), waited)
		}

		s.behave(nil)
		time.Sleep(10 * time.Second)
		if c.Down() {
			t.Error("still down, with the store back and no request to find out")
		}
		s.want(t) // none of those that gave up
	})
}

func TestCommitThatOutlastsItsWaitIsMarkedNotRun(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		s.behave(taking(time.Minute)) // deaf to its context, as a stuck disk is
		inCommit := c.Submit(change("a"))
		synctest.Wait()
		s.behave(nil)
		wantError(t, inCommit, c.Submit(change("queued")))
		if !c.Down() {
			t.Error("a stuck store does not count as down")
		}
		time.Sleep(time.Minute)
		s.want(t, "a", "a:not_run?")
	})
}

func TestOneBadRequestOrNoteHarmsNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		s.behave(func(_ context.Context, b Batch) error {
			time.Sleep(time.Millisecond)
			if strings.Contains(describe(b), "bad") {
				return ErrRejected
			}
			return nil
		})
		first := c.Submit(change("a"))
		synctest.Wait()
		c.Note("w", outcome("bad"))
		c.Note("w", outcome("z"))
		before, bad, after := c.Submit(change("b")), c.Submit(change("bad")), c.Submit(change("c"))
		wantAdmitted(t, first, before, after)
		wantError(t, bad)
		time.Sleep(noteLife + time.Second)
		s.want(t, "a", "z:succeeded", "b", "c")
		if c.Down() || c.lost.Load() != 1 {
			t.Errorf("Down is %v and %d notes are lost; want false and 1", c.Down(), c.lost.Load())
		}
	})
}

func TestStuckWorkspaceHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		s.behave(func(ctx context.Context, b Batch) error {
			if b.Workspace == "stuck" {
				return locked(ctx, b)
			}
			return nil
		})
		c.Submit(Request{Workspace: "stuck"})
		synctest.Wait()
		start := time.Now()
		wantAdmitted(t, c.Submit(change("a")))
		if waited := time.Since(start); waited != 0 {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestNotesOutlastAnOutage(t *testing.T) {
	for cause, want := range map[error]string{ErrUnreached: "a:succeeded", errors.New("no reply to COMMIT"): "a:succeeded?"} {
		inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
			s.behave(failing(cause))
			c.Note("w", outcome("a"))
			time.Sleep(time.Minute)
			s.behave(nil)
			time.Sleep(time.Second)
			s.want(t, want)
		})
	}
}

func TestCloseDrains(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		queued := c.Submit(change("a"))
		synctest.Wait()
		c.Note("w", outcome("a"))
		c.Close()
		wantAdmitted(t, queued)
		wantError(t, c.Submit(change("late")))
		s.want(t, "a", "a:succeeded")
	})
}

func TestCloseOnALockedStoreIsBoundedAndCountsItsLosses(t *testing.T) {
	inBubble(t, func(t *testing.T, c *Committer, s *scriptedStore) {
		s.behave(locked)
		for i := range 3 * maxBatch {
			c.Note("w", outcome(fmt.Sprint(i)))
		}
		start := time.Now()
		c.Close()
		if waited := time.Since(start); waited > 5*time.Second || c.lost.Load() != 3*maxBatch {
			t.Errorf("Close took %v and counted %d lost notes", waited, c.lost.Load())
		}
	})
}

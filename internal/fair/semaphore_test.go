package fair

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func hold(t *testing.T, s *Semaphore, caller string, n int64) (release func()) {
	t.Helper()
	release, ok := s.TryAcquire(Caller{ID: caller}, n)
	if !ok {
		t.Fatalf("%s could not take %d", caller, n)
	}
	return release
}

func TestCallerAtItsCapDelaysNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore(10, 6)
		release := hold(t, s, "busy", 100) // counts as 6
		acquired := make(chan error, 1)
		go func() {
			_, err := s.Acquire(t.Context(), Caller{ID: "busy"}, 1)
			acquired <- err
		}()
		synctest.Wait()
		if len(acquired) > 0 {
			t.Fatal("a caller went over its cap")
		}
		hold(t, s, "other", 4)
		if _, ok := s.TryAcquire(Caller{ID: "third"}, 1); ok {
			t.Error("the callers went over the total")
		}
		release()
		if err := <-acquired; err != nil {
			t.Error(err)
		}
	})
}

func TestNothingIsKeptOfIdleCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore(2, 5)
		release := hold(t, s, "busy", 5)
		for _, caller := range []string{"busy", "other"} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := s.Acquire(ctx, Caller{ID: caller}, 1); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: got %v, want the deadline's error", caller, err)
			}
			cancel()
			if _, ok := s.TryAcquire(Caller{ID: caller}, 1); ok {
				t.Errorf("%s took from a full semaphore", caller)
			}
		}
		release()
		release()
		hold(t, s, "other", 2)()
		if len(s.callers)+len(s.workspaces) != 0 {
			t.Errorf("%d callers are still kept", len(s.callers))
		}
	})
}

func TestWorkspaceWithManyCallersLeavesSomeForAnother(t *testing.T) {
	s := NewSemaphore(3, 1)
	for _, c := range []struct {
		Caller
		want bool
	}{{Caller{"a", "1"}, true}, {Caller{"a", "2"}, true}, {Caller{"a", "3"}, false}, {Caller{"b", "1"}, true}} {
		if _, got := s.TryAcquire(c.Caller, 1); got != c.want {
			t.Errorf("%v: acquired is %t", c.Caller, got)
		}
	}
}

package store

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/store/storetest"
)

func TestLeaseHasOneHolderUntilItIsReleasedOrRunsOut(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		take := func(name, holder string, term time.Duration, want bool) {
			t.Helper()
			if held, err := s.TakeLease(t.Context(), name, holder, term); held != want || err != nil {
				t.Fatalf("%s takes %s: %v, %v; want %v", holder, name, held, err, want)
			}
		}
		release := func(holder string) {
			t.Helper()
			if err := s.ReleaseLease(t.Context(), "prune", holder); err != nil {
				t.Fatal(err)
			}
		}
		take("prune", "a", time.Hour, true)
		take("prune", "b", time.Hour, false)
		take("alerts", "b", time.Hour, true)
		release("b")
		take("prune", "b", time.Hour, false)
		take("prune", "a", -time.Second, true) // renewed, to a term that is over
		take("prune", "b", time.Hour, true)
		take("prune", "a", time.Hour, false)
		release("b")
		take("prune", "a", time.Hour, true)
	})
}

func TestOneOfManyWinsALease(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		var winners atomic.Int32
		var rivals sync.WaitGroup
		for i := range 6 {
			s := open(t, location)
			rivals.Go(func() {
				if held, err := s.TakeLease(t.Context(), "prune", fmt.Sprint(i), time.Hour); err != nil {
					t.Error(err)
				} else if held {
					winners.Add(1)
				}
			})
		}
		rivals.Wait()
		if winners.Load() != 1 {
			t.Errorf("%d winners", winners.Load())
		}
	})
}

package retention_test

import (
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/sink"
	"github.com/decklog/decklog/internal/store"
)

// ship moves a sink's cursor past every row stored so far.
func ship(t *testing.T, s *store.Store, name string) {
	t.Helper()
	last, err := s.LastPosition(t.Context())
	check(t, err)
	check(t, s.SaveCursor(t.Context(), sink.Cursor{Sink: name, Kind: sink.Call, Position: last}))
}

func TestOldRowsWaitAWeekForTheSlowestSink(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		check(t, s.NoteSinks(t.Context(), config.Sink{Name: "quick"}, config.Sink{Name: "slow"}))
		add(t, s, "default", 33, 5, 10)
		ship(t, s, "slow")
		add(t, s, "default", 39, 3, 10)
		late := add(t, s, "other", 35, 4, 10) // older than what was shipped, and stored after it
		fresh := add(t, s, "default", 2, 1, 10)
		ship(t, s, "quick")

		if r := prune(t, s, config.Retention{}); r.Expired != 8 || r.Unshipped != 3 || !r.Waiting {
			t.Errorf("with a sink behind: %+v", r)
		}
		wantStored(t, s, slices.Concat(late, fresh))

		ship(t, s, "slow")
		if r := prune(t, s, config.Retention{}); r.Expired != 4 || r.Unshipped != 0 || r.Waiting {
			t.Errorf("once it caught up: %+v", r)
		}
		wantStored(t, s, fresh)
	})
}

func TestTheLogGrowsToTwiceItsSizeForASink(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		const size = 400_000
		limit := config.Retention{MaxSize: new(int64(size))}
		over := func(size int64) bool {
			n, err := s.CallBytesOver(t.Context(), size)
			check(t, err)
			return n > 0
		}
		check(t, s.NoteSinks(t.Context(), config.Sink{Name: "siem"}))
		add(t, s, "default", 2, 1500, 800)
		if r := prune(t, s, limit); r.Excess == 0 || r.Unshipped != r.Excess || over(2*size) || !over(size) {
			t.Errorf("with a sink behind: %+v", r)
		}
		ship(t, s, "siem")
		if r := prune(t, s, limit); r.Excess == 0 || r.Unshipped != 0 || over(size) {
			t.Errorf("once it caught up: %+v", r)
		}
	})
}

func TestASinkThatIsNoLongerConfiguredHoldsNoRow(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store) {
		check(t, s.NoteSinks(t.Context(), config.Sink{Name: "siem"}))
		id := add(t, s, "default", 2, 1, 10)[0]
		for since, want := range map[time.Duration]int{-day: 1, day: 0} {
			if ids, err := s.Unshipped(t.Context(), id, id, time.Now().Add(since)); err != nil || len(ids) != want {
				t.Errorf("for sinks seen since %v from now: %v, %v", since, ids, err)
			}
		}
	})
}

package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/guard/policy"
)

// A stored limit is a sliding window, exact to the millisecond. Each row of
// limit_hits carries its counter's running count, so the calls in a window are
// the difference between two rows: two index seeks, however large the limit.

const (
	// never is when the calls under a limit with no period leave its window.
	never = math.MaxInt64
	// clockSkew is how long calls are kept after leaving their window, for a
	// process whose clock is behind.
	clockSkew = time.Minute
	// sweepGap spaces the removals of old calls. PostgreSQL's statistics lag behind
	// a moving window, so it tends to read the whole table for one.
	sweepGap = 5 * time.Second
)

// PeekLimits returns the limit that would refuse a call now, and counts nothing.
func (s *Store) PeekLimits(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) (*policy.Exceeded, error) {
	if len(limits) == 0 {
		return nil, nil
	}
	c, err := fetch(ctx, s, func(t *tx) (claim, error) { return newCounters(t, workspace, now).claim(ctx, key, limits) })
	return c.over, during("read limits", err)
}

// counters are those that one transaction has used. Each is read once and
// written once.
type counters struct {
	tx        *tx
	workspace string
	now       int64 // less any known jump of the clock, once a counter is in use
	certain   int64 // a time that has surely come
	used      map[counterID]*counter
}

type counterID struct{ limit, key string }

type counter struct {
	name      string
	gone      int64 // the running count of the calls that have left the window
	stored    int64 // the running count when the transaction began
	total     int64 // and now
	expires   int64 // when the calls counted now leave the window
	postdated bool  // some were counted by a clock that was ahead, and would leave later

	freeing, freedAt int64 // the last answer of freeAt, which refusals repeat
}

func newCounters(t *tx, workspace string, now time.Time) *counters {
	return &counters{tx: t, workspace: workspace, now: now.UnixMilli(), used: map[counterID]*counter{}}
}

// claim is what a call's limits say. Nothing is counted before take.
type claim struct {
	over     *policy.Exceeded // of several, the one that lasts longest
	warned   bool
	counters []*counter
}

func (c claim) take() {
	for _, counter := range c.counters {
		counter.total++
	}
}

func (cs *counters) claim(ctx context.Context, key string, limits []policy.Limit) (claim, error) {
	var c claim
	var longest int64
	for _, limit := range limits {
		counter, err := cs.counter(ctx, key, limit)
		if err != nil {
			return claim{}, err
		}
		c.counters = append(c.counters, counter)
		switch {
		case counter.total-counter.gone < int64(limit.Calls):
		case limit.Advisory:
			c.warned = true
		default:
			free, err := cs.freeAt(ctx, counter, limit)
			if err != nil {
				return claim{}, err
			}
			if c.over == nil || free > longest {
				c.over, longest = &policy.Exceeded{Limit: limit}, free
			}
		}
	}
	if c.over != nil && longest != never {
		c.over.RetryAfter = time.Duration(longest-cs.now) * time.Millisecond
	}
	return c, nil
}

func (cs *counters) counter(ctx context.Context, key string, limit policy.Limit) (*counter, error) {
	if limit.Per == policy.PerWorkspace {
		key = ""
	}
	id := counterID{limit.ID, key}
	if c := cs.used[id]; c != nil {
		return c, nil
	}
	if len(cs.used) == 0 {
		if err := cs.correctClock(ctx); err != nil {
			return nil, err
		}
	}
	c := &counter{name: fmt.Sprintf("%q %q", limit.ID, key), expires: never}
	if limit.Every > 0 {
		c.expires = cs.now + max(limit.Every.Milliseconds(), 1)
	}
	var latest int64
	err := cs.tx.QueryRowContext(ctx, `
		SELECT expires, total, COALESCE((
			SELECT earlier FROM limit_hits WHERE workspace = $1 AND counter = $2 AND expires > $3 ORDER BY expires LIMIT 1
		), total)
		FROM limit_hits WHERE workspace = $1 AND counter = $2 ORDER BY expires DESC LIMIT 1`,
		cs.workspace, c.name, cs.now).Scan(&latest, &c.stored, &c.gone)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	c.total, c.postdated = c.stored, latest-c.expires > clock.Tolerance.Milliseconds()
	if !c.postdated { // new calls leave no sooner than old ones, though clocks differ a little
		c.expires = max(c.expires, latest)
	}
	cs.used[id] = c
	return c, nil
}

// freeAt returns when a full counter next has room.
func (cs *counters) freeAt(ctx context.Context, c *counter, limit policy.Limit) (int64, error) {
	freeing := c.total - int64(limit.Calls) + 1 // the call that has to leave
	switch {
	case limit.Calls <= 0:
		return never, nil
	case freeing > c.stored:
		return c.expires, nil
	case freeing == c.freeing:
		return c.freedAt, nil
	}
	c.freeing = freeing
	err := cs.tx.QueryRowContext(ctx, `
		SELECT expires FROM limit_hits WHERE workspace = $1 AND counter = $2 AND expires > $3 AND total >= $4
		ORDER BY expires LIMIT 1`, cs.workspace, c.name, cs.now, freeing).Scan(&c.freedAt)
	if errors.Is(err, sql.ErrNoRows) { // a peek holds no lock, and a later call has removed the row
		c.freedAt, err = cs.now+1, nil
	}
	c.freedAt = min(c.freedAt, c.expires)
	return c.freedAt, err
}

// save writes what was counted, and removes the workspace's calls that have left
// their windows, also those of rules that are gone.
func (cs *counters) save(ctx context.Context) error {
	counted := false
	for _, c := range cs.used {
		if c.postdated {
			if err := cs.redate(ctx, c); err != nil {
				return err
			}
		}
		if c.total == c.stored {
			continue
		}
		counted = true
		_, err := cs.tx.ExecContext(ctx, `
			INSERT INTO limit_hits (workspace, counter, expires, earlier, total) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (workspace, counter, expires) DO UPDATE SET total = excluded.total`,
			cs.workspace, c.name, c.expires, c.stored, c.total)
		if err != nil {
			return err
		}
	}
	if !counted {
		return nil
	}
	old := cs.certain - clockSkew.Milliseconds()
	_, err := cs.tx.ExecContext(ctx, `
		DELETE FROM limit_hits WHERE workspace = $1 AND expires <= $2
		AND (SELECT expires FROM limit_hits WHERE workspace = $1 ORDER BY expires LIMIT 1) <= $3`,
		cs.workspace, old, old-sweepGap.Milliseconds())
	return err
}

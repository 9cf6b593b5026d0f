package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
)

// A stored limit is a sliding window, exact to the millisecond. Each row of
// limit_hits carries its counter's running count, so the calls in a window are
// the difference between two rows: two index seeks, however large the limit.
// A budget is the same, with each call weighing its amount.

const (
	// never is when the calls under a limit with no period leave its window.
	never = math.MaxInt64
	// clockSkew is how long calls are kept after leaving their window, for a
	// process whose clock is behind.
	clockSkew = time.Minute
	// sessionLifetime stands in for a session's end, of which the store does not hear.
	sessionLifetime = 90 * 24 * time.Hour
	// sweepGap spaces the removals of old calls. PostgreSQL's statistics lag behind
	// a moving window, so it tends to read the whole table for one.
	sweepGap = 5 * time.Second
)

// window is how long a call counts, in milliseconds; 0 is for ever.
func window(limit policy.Limit) int64 {
	switch {
	case limit.Every > 0:
		return max(limit.Every.Milliseconds(), 1)
	case limit.Per == policy.PerSession:
		return sessionLifetime.Milliseconds()
	}
	return 0
}

// PeekLimits returns the limit that would refuse a call now, and counts nothing.
func (s *Store) PeekLimits(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) (*policy.Exceeded, error) {
	if len(limits) == 0 {
		return nil, nil
	}
	c, err := s.peek(ctx, workspace, key, now, limits)
	return c.over, during("read limits", err)
}

func (s *Store) peek(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) (claim, error) {
	return fetch(ctx, s, func(t *tx) (claim, error) { return s.newCounters(t, workspace, now).claim(ctx, key, limits) })
}

// counters are those that one transaction has used. Each is read once and
// written once.
type counters struct {
	tx        *tx
	local     *localCounts
	workspace string
	now       int64 // less any known jump of the clock, once a counter is in use
	certain   int64 // a time that has surely come
	used      map[counterID]*counter
}

type counterID struct{ limit, key string }

func newCounterID(limit policy.Limit, key string) counterID {
	if limit.Per != policy.PerKey { // a session's is in its ID
		key = ""
	}
	return counterID{limit.ID, key}
}

func (id counterID) name() string { return fmt.Sprintf("%q %q", id.limit, id.key) }

type counter struct {
	name      string
	gone      int64 // the running count of the calls that have left the window
	stored    int64 // the running count when the transaction began
	total     int64 // and now
	expires   int64 // when the calls counted now leave the window
	postdated bool  // some were counted by a clock that was ahead, and would leave later

	latest int64  // when the stored calls have all left the window
	path   string // of its file in the home, if it has one
	local  localCount

	freeing, freedAt int64 // the last answer of freeAt, which refusals repeat
}

// held is the calls that the database has in the window.
func (c *counter) held() group {
	if c.total == c.stored {
		return group{min(c.latest, c.expires), c.total - c.gone}
	}
	return group{c.expires, c.total - c.gone}
}

func (s *Store) newCounters(t *tx, workspace string, now time.Time) *counters {
	return &counters{tx: t, local: &s.local, workspace: workspace, now: now.UnixMilli(), used: map[counterID]*counter{}}
}

// claim is what a call's limits say. Nothing is counted before take.
type claim struct {
	over     *policy.Exceeded // of several, the one that lasts longest
	freeAt   int64            // when that one has room
	warned   bool
	counters []*counter
	weights  []int64 // what the call adds to each
}

// fit notes whether the call fits in the next of its limits, which holds so much.
// freeAt is asked only if that refuses the call for now.
func (c *claim) fit(limit policy.Limit, held, now int64, freeAt func() (int64, error)) (err error) {
	fits, weight, free := held+limit.Weight() <= limit.Size(), limit.Weight(), int64(never)
	if !fits && limit.IsBudget() {
		weight = 0 // as if it were enforced; and no sum can overflow
	}
	c.weights = append(c.weights, weight)
	if fits || limit.Advisory {
		c.warned = c.warned || !fits
		return nil
	}
	if limit.Weight() <= limit.Size() && limit.Every > 0 {
		free, err = freeAt()
	}
	if c.over == nil || free > c.freeAt {
		c.over, c.freeAt = &policy.Exceeded{Limit: limit, Left: max(0, limit.Max-call.Amount(held))}, free
		if free != never {
			c.over.RetryAfter = time.Duration(free-now) * time.Millisecond
		}
	}
	return err
}

func (c claim) take(limits []policy.Limit) (charges []admission.Charge) {
	for i, counter := range c.counters {
		counter.total += c.weights[i]
		if limits[i].IsBudget() && c.weights[i] > 0 {
			charges = append(charges, admission.Charge{Counter: counter.name, Expires: counter.expires, Amount: c.weights[i]})
		}
	}
	return charges
}

func (cs *counters) claim(ctx context.Context, key string, limits []policy.Limit) (claim, error) {
	var c claim
	for _, limit := range limits {
		counter, err := cs.counter(ctx, key, limit)
		if err == nil {
			held := counter.total - counter.gone + counter.local.missed(cs.now)
			err = c.fit(limit, held, cs.now, func() (int64, error) { return cs.freeAt(ctx, counter, limit) })
		}
		if err != nil {
			return claim{}, err
		}
		c.counters = append(c.counters, counter)
	}
	return c, nil
}

func (cs *counters) counter(ctx context.Context, key string, limit policy.Limit) (*counter, error) {
	id := newCounterID(limit, key)
	if c := cs.used[id]; c != nil {
		return c, nil
	}
	if len(cs.used) == 0 {
		if err := cs.correctClock(ctx); err != nil {
			return nil, err
		}
	}
	c := &counter{name: id.name(), expires: never}
	c.path = cs.local.path(cs.workspace, c.name)
	c.local, _ = readRedated(c.path, cs.now, limit) // the database's count holds without it
	if window(limit) > 0 {
		c.expires = cs.now + window(limit)
	}
	err := cs.tx.QueryRowContext(ctx, `
		SELECT expires, total, COALESCE((
			SELECT earlier FROM limit_hits WHERE workspace = $1 AND counter = $2 AND expires > $3 ORDER BY expires LIMIT 1
		), total)
		FROM limit_hits WHERE workspace = $1 AND counter = $2 ORDER BY expires DESC LIMIT 1`,
		cs.workspace, c.name, cs.now).Scan(&c.latest, &c.stored, &c.gone)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	c.total, c.postdated = c.stored, c.latest-c.expires > clock.Tolerance.Milliseconds()
	if !c.postdated { // new calls leave no sooner than old ones, though clocks differ a little
		c.expires = max(c.expires, c.latest)
	}
	cs.used[id] = c
	return c, nil
}

// freeAt returns when a full counter next has room for the call.
func (cs *counters) freeAt(ctx context.Context, c *counter, limit policy.Limit) (int64, error) {
	freeing := c.total - limit.Size() + limit.Weight() // the running count that has to leave
	switch {
	case c.local.missed(cs.now) > 0:
		both := localCount{c.held(), c.local.Missed}
		return both.freeAt(cs.now, limit), nil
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
		if c.path != "" && c.held() != c.local.Stored {
			_ = writeGroups(c.path, 0, c.held()) // a home that cannot be written counts no call locally either
		}
		if c.total == c.stored {
			continue
		}
		counted = true
		if c.gone > rebaseAt {
			if err := cs.rebase(ctx, c); err != nil {
				return err
			}
		}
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

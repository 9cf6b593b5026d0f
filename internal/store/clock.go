package store

import (
	"context"
	"time"

	"github.com/decklog/decklog/internal/clock"
)

// The store remembers what the wall clock has done, so that a process which
// starts under a wrong one can tell.

// clockNoteGap spaces the writes while the clock behaves.
const clockNoteGap = clock.Tolerance / 3

// Clock returns what is known of the wall clock now. It only reads.
func (s *Store) Clock(ctx context.Context) (clock.State, error) {
	now, err := fetch(ctx, s, func(t *tx) (clock.State, error) { return clockNow(ctx, t) })
	return now, during("read the clock's history", err)
}

// NoteClock is Clock, and remembers the reading if it is news.
func (s *Store) NoteClock(ctx context.Context) (clock.State, error) {
	stored, err := fetch(ctx, s, func(t *tx) (clock.State, error) { return storedClock(ctx, t) })
	if err != nil {
		return stored, during("read the clock's history", err)
	}
	now := stored.At(clock.Read())
	firstUptime := stored.Last.Boot == "" && now.Last.Boot != ""
	if now.Doubt != stored.Doubt || firstUptime || now.Last.Wall.Sub(stored.Last.Wall).Abs() >= clockNoteGap {
		_ = s.changeClock(ctx, clock.State.At) // a reading that is missed only leaves more in doubt
	}
	return now, nil
}

// TrustClock takes the wall clock to be right.
func (s *Store) TrustClock(ctx context.Context) error {
	return during("trust the clock", s.changeClock(ctx, func(_ clock.State, r clock.Reading) clock.State { return clock.State{Last: r} }))
}

func (s *Store) changeClock(ctx context.Context, change func(clock.State, clock.Reading) clock.State) error {
	return s.write(ctx, unsynced, func(t *tx) error {
		if err := t.lock(ctx, "clock"); err != nil {
			return err
		}
		c, err := storedClock(ctx, t)
		if err != nil {
			return err
		}
		c = change(c, clock.Read())
		_, err = t.ExecContext(ctx, `UPDATE clock SET wall_ms = $1, boot = $2, uptime_ns = $3, doubt_ns = $4, step_ns = $5, on_trial_ns = $6, lasted_ns = $7`,
			c.Last.Wall.UnixMilli(), c.Last.Boot, int64(c.Last.Uptime), int64(c.Doubt), int64(c.Step), int64(c.OnTrial), int64(c.Lasted))
		if err != nil || c.Doubt >= 0 {
			return err
		}
		return noteBackdated(ctx, t, c)
	})
}

// noteBackdated has retention count the age of the rows from around this
// reading, which look older than they are, from when it really was.
func noteBackdated(ctx context.Context, t *tx, c clock.State) error {
	period, latest := c.Last.Wall.Truncate(clock.Tolerance), c.Latest(c.Last.Wall)
	_, err := t.ExecContext(ctx, `DELETE FROM backdated WHERE real_ms < $1 AND last_id < (SELECT min(id) FROM calls)`, latest.Add(-24*time.Hour).UnixMilli())
	if err != nil {
		return err
	}
	_, err = t.ExecContext(ctx, `INSERT INTO backdated (first_id, last_id, real_ms) VALUES ($1, $2, $3) ON CONFLICT (first_id) DO UPDATE SET real_ms = $3`,
		idsFrom(period.Add(-clock.Tolerance).UnixMilli()), idsFrom(period.Add(2*clock.Tolerance).UnixMilli()), latest.UnixMilli())
	return err
}

func clockNow(ctx context.Context, t *tx) (clock.State, error) {
	stored, err := storedClock(ctx, t)
	return stored.At(clock.Read()), err
}

func storedClock(ctx context.Context, t *tx) (c clock.State, err error) {
	var wallMS int64
	err = t.QueryRowContext(ctx, `SELECT wall_ms, boot, uptime_ns, doubt_ns, step_ns, on_trial_ns, lasted_ns FROM clock`).
		Scan(&wallMS, &c.Last.Boot, &c.Last.Uptime, &c.Doubt, &c.Step, &c.OnTrial, &c.Lasted)
	c.Last.Wall = time.UnixMilli(wallMS)
	return c, err
}

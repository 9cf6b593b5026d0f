package guard

import (
	"context"
	"errors"
	"sync"
	"time"
)

// maxPause is how long in all a call's clock stands still while its server asks a person.
const maxPause = 10 * time.Minute

// Clock times a call that is with its tool. It is safe for concurrent use.
type Clock struct {
	mu       sync.Mutex  // guards the rest
	timer    *time.Timer // nil unless it is running
	deadline time.Time   // not counting the present pause
	pauses   int
	pausedAt time.Time
	paused   time.Duration // before pausedAt
}

// Forward notes that the call is leaving for its tool, and starts its clock.
func (f *Flight) Forward(timeOut func()) {
	f.forwarded = time.Now()
	f.Clock.mu.Lock()
	defer f.Clock.mu.Unlock()
	f.Clock.deadline, f.Clock.timer = f.forwarded.Add(f.decision.Timeout), time.AfterFunc(f.decision.Timeout, timeOut)
}

// Stop ends the timing.
func (c *Clock) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// Pause makes the clock stand still until resume is called, within maxPause.
func (c *Clock) Pause() (resume func()) {
	c.count(1)
	return func() { c.count(-1) }
}

func (c *Clock) count(pauses int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.pauses > 0 {
		stood := min(now.Sub(c.pausedAt), maxPause-c.paused)
		c.deadline, c.paused = c.deadline.Add(stood), c.paused+stood
	}
	c.pauses, c.pausedAt = c.pauses+pauses, now
	if c.timer != nil {
		c.timer.Reset(c.due().Sub(now))
	}
}

// due needs the lock.
func (c *Clock) due() time.Time {
	if c.pauses > 0 {
		return c.deadline.Add(maxPause - c.paused)
	}
	return c.deadline
}

// clockContext is a handler's context. It is context.WithDeadline, but for a deadline that can move.
type clockContext struct {
	context.Context
	clock *Clock
}

func (c clockContext) Deadline() (time.Time, bool) {
	c.clock.mu.Lock()
	defer c.clock.mu.Unlock()
	if outer, ok := c.Context.Deadline(); ok && outer.Before(c.clock.due()) {
		return outer, true
	}
	return c.clock.due(), true
}

func (c clockContext) Err() error {
	if errors.Is(context.Cause(c.Context), ErrTimeout) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

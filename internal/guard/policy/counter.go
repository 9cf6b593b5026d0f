package policy

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// maxWindows bounds a Counter. Past it a call that needs a new count is over
// its limit, since forgetting a live count would lift one.
const maxWindows = 1 << 16

// Exceeded names a limit that a call does not fit in.
type Exceeded struct {
	Limit      Limit
	RetryAfter time.Duration // 0 is never
}

// Counter keeps sliding windows in memory, one for each Limit.ID. The zero
// value is ready, and it is safe for concurrent use.
type Counter struct {
	mu      sync.Mutex // guards the rest
	windows map[string]*window
	sweepAt int // the number of windows at which idle ones are next dropped
}

// window is one limit's count: times when it slides, total when it does not.
type window struct {
	every time.Duration
	times []int64 // Unix nanoseconds, oldest first
	total int
}

// Take counts a call against every limit, or against none if an enforced one is
// full; of several it names the one that stays full longest. warned says that
// the call was counted though an advisory limit was full.
func (c *Counter) Take(now time.Time, limits []Limit) (over *Exceeded, warned bool) {
	if len(limits) == 0 {
		return nil, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweep(now)
	if over, warned = c.check(now, limits); over != nil {
		return over, false
	}
	c.add(now, now, limits)
	return nil, warned
}

// Assume counts a call as made at a time from now on, whether or not it fits.
// It reports whether the Counter can still take new counts.
func (c *Counter) Assume(now, at time.Time, limits []Limit) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(now, at, limits)
	c.sweep(now)
	return len(c.windows) < maxWindows
}

func (c *Counter) add(now, at time.Time, limits []Limit) {
	if c.windows == nil {
		c.windows = map[string]*window{}
	}
	for _, l := range limits {
		w := c.windows[l.ID]
		if w == nil {
			if l.Advisory && len(c.windows) >= maxWindows {
				continue
			}
			w = &window{every: l.Every}
			c.windows[l.ID] = w
		}
		w.add(now, at, l.Calls)
	}
}

// Peek returns what Take would refuse, and counts nothing.
func (c *Counter) Peek(now time.Time, limits []Limit) *Exceeded {
	c.mu.Lock()
	defer c.mu.Unlock()
	over, _ := c.check(now, limits)
	return over
}

// Refund undoes the Take made at the time at, for a call that did not run.
func (c *Counter) Refund(at time.Time, limits []Limit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range limits {
		w := c.windows[l.ID]
		if w == nil {
			continue
		}
		w.total = max(0, w.total-1)
		if i, found := slices.BinarySearch(w.times, at.UnixNano()); found {
			w.times = slices.Delete(w.times, i, i+1)
		}
	}
}

func (c *Counter) check(now time.Time, limits []Limit) (over *Exceeded, warned bool) {
	for _, l := range limits {
		wait, full := l.Every, len(c.windows) >= maxWindows
		if w := c.windows[l.ID]; w != nil {
			wait, full = w.full(now, l.Calls)
		}
		switch {
		case !full:
		case l.Advisory:
			warned = true
		case over == nil || over.RetryAfter != 0 && (wait == 0 || wait > over.RetryAfter):
			over = &Exceeded{Limit: l, RetryAfter: wait}
		}
	}
	return over, warned
}

func (c *Counter) sweep(now time.Time) {
	if len(c.windows) < c.sweepAt {
		return
	}
	maps.DeleteFunc(c.windows, func(_ string, w *window) bool {
		_, inUse := w.full(now, 1)
		return !inUse
	})
	c.sweepAt = min(2*len(c.windows)+16, maxWindows)
}

// full reports whether the window holds that many calls, and for how much longer.
func (w *window) full(now time.Time, calls int) (wait time.Duration, full bool) {
	if w.every == 0 {
		return 0, w.total >= calls
	}
	if len(w.times) < calls {
		return 0, false
	}
	wait = w.every - time.Duration(now.UnixNano()-w.times[len(w.times)-calls])
	return wait, wait > 0
}

// add counts a call, and forgets times that can no longer decide anything.
func (w *window) add(now, at time.Time, calls int) {
	if w.every == 0 {
		w.total++
		return
	}
	i, _ := slices.BinarySearch(w.times, at.UnixNano()+1) // concurrent calls arrive a little out of order
	w.times = slices.Insert(w.times, i, at.UnixNano())
	live, _ := slices.BinarySearch(w.times, now.UnixNano()-int64(w.every)+1)
	w.times = w.times[max(live, len(w.times)-calls):]
}

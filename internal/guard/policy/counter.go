package policy

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/call"
)

// maxWindows bounds a Counter. Past it a call that needs a new count is over
// its limit, since forgetting a live count would lift one.
const maxWindows = 1 << 16

// Exceeded names a limit that a call does not fit in.
type Exceeded struct {
	Limit      Limit
	RetryAfter time.Duration // 0 is never
	Left       call.Amount   // of a stored budget
}

// Counter keeps sliding windows in memory, one for each Limit.ID. The zero
// value is ready, and it is safe for concurrent use.
type Counter struct {
	mu      sync.Mutex // guards the rest
	windows map[string]*window
	sweepAt int // the number of windows at which idle ones are next dropped
}

// window is one limit's count.
type window struct {
	every time.Duration
	times []hit // oldest first; none if the window does not slide
	total int64
}

type hit struct{ at, weight int64 } // at is in Unix nanoseconds

func (w *window) search(at int64) (int, bool) {
	return slices.BinarySearchFunc(w.times, at, func(h hit, at int64) int { return cmp.Compare(h.at, at) })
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
		w.add(now, at, l)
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
		if i, found := w.search(at.UnixNano()); found {
			w.total -= w.times[i].weight
			w.times = slices.Delete(w.times, i, i+1)
		} else if w.every == 0 {
			w.total = max(0, w.total-l.Weight())
		}
	}
}

func (c *Counter) check(now time.Time, limits []Limit) (over *Exceeded, warned bool) {
	for _, l := range limits {
		wait, full := l.Every, len(c.windows) >= maxWindows
		if l.Weight() > l.Size() {
			wait, full = 0, true
		} else if w := c.windows[l.ID]; w != nil {
			wait, full = w.full(now, l.Size()-l.Weight())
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
		_, inUse := w.full(now, 0)
		return !inUse
	})
	c.sweepAt = min(2*len(c.windows)+16, maxWindows)
}

// full reports whether the window holds more than most, and for how much longer.
func (w *window) full(now time.Time, most int64) (wait time.Duration, full bool) {
	if w.every == 0 {
		return 0, w.total > most
	}
	for i, held := 0, w.total; held > most; i++ {
		held -= w.times[i].weight
		wait = w.every - time.Duration(now.UnixNano()-w.times[i].at)
	}
	return wait, wait > 0
}

// add counts a call, and forgets times that can no longer decide anything.
func (w *window) add(now, at time.Time, l Limit) {
	if w.every == 0 {
		w.total = min(w.total, 2*int64(call.MaxAmount)) + l.Weight()
		return
	}
	i, _ := w.search(at.UnixNano() + 1) // concurrent calls arrive a little out of order
	w.times, w.total = slices.Insert(w.times, i, hit{at.UnixNano(), l.Weight()}), w.total+l.Weight()
	for len(w.times) > 0 && (w.times[0].at <= now.UnixNano()-int64(w.every) || w.total-w.times[0].weight >= l.Size()) {
		w.times, w.total = w.times[1:], w.total-w.times[0].weight
	}
}

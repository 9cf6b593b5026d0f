package clock

import "time"

var started, startUptime = time.Now(), uptime()

// Steady is a time that never jumps, for measuring within one process. Unlike
// Go's monotonic clock, it runs on while the machine sleeps.
func Steady() time.Time {
	now, start := time.Now(), started.Round(0)
	return start.Add(elapsed(now.Sub(start), now.Sub(started), func() time.Duration { return uptime() - startUptime }))
}

// elapsed reads the uptime, which is slow, only if the other two clocks disagree.
func elapsed(wall, monotonic time.Duration, uptime func() time.Duration) time.Duration {
	if (wall - monotonic).Abs() <= time.Second {
		return monotonic
	}
	return max(monotonic, uptime())
}

// JumpedSince reports whether the wall clock has jumped, or the machine has
// slept, since time.Now returned t.
func JumpedSince(t time.Time) bool { return (drift(time.Now()) - drift(t)).Abs() > Tolerance }

// drift is how much further the wall clock had gone at t than Go's monotonic
// clock, since the process started.
func drift(t time.Time) time.Duration { return t.Round(0).Sub(started) - t.Sub(started) }

package clock

import "time"

var started, startUptime = time.Now(), uptime()

// Steady is a time that never jumps, for measuring within one process. Unlike
// Go's monotonic clock, it runs on while the machine sleeps.
func Steady() time.Time {
	now := time.Now()
	if drift(now).Abs() > time.Second {
		return started.Round(0).Add(max(now.Sub(started), uptime()-startUptime))
	}
	return now
}

// JumpedSince reports whether the wall clock has jumped, or the machine has
// slept, since time.Now returned t.
func JumpedSince(t time.Time) bool { return (drift(time.Now()) - drift(t)).Abs() > Tolerance }

// drift is how much further the wall clock had gone at t than Go's monotonic
// clock, since the process started.
func drift(t time.Time) time.Duration { return t.Round(0).Sub(started) - t.Sub(started) }

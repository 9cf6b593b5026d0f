// Package clock tells a wall clock that has jumped from time that has passed.
//
// What can be undone goes by the wall clock. What cannot, such as deleting old
// rows, goes by State.Certain, which takes a jump in only once it has lasted.
package clock

import "time"

const (
	// Tolerance is the largest jump that is taken at its word. It is longer than
	// a running process leaves between two readings.
	Tolerance = 5 * time.Minute
	// Probation is how long a larger one must last.
	Probation = time.Hour
)

// Reading is what a machine's clocks said at one moment.
type Reading struct {
	Wall time.Time
	// Uptime cannot be set, and runs on during sleep. It compares only within
	// one Boot, which is empty where the system does not say.
	Uptime time.Duration
	Boot   string
}

// Read reads the clocks.
func Read() Reading { return Reading{Wall: time.Now().Round(0), Uptime: uptime(), Boot: boot()} }

// State is what a series of readings has shown.
type State struct {
	Last Reading
	// Doubt is how far the wall clock has jumped, ahead or back, and is not yet
	// trusted. Time in which the machine was off looks the same as a jump.
	Doubt time.Duration
	// Step is the jump that the uptime shows to be one.
	Step time.Duration
	// OnTrial is the part of Doubt that has lasted for Lasted.
	OnTrial, Lasted time.Duration
}

// At returns the state after another reading.
func (s State) At(r Reading) State {
	moved := r.Wall.Sub(s.Last.Wall)
	jump, sameBoot := moved, r.Boot != "" && r.Boot == s.Last.Boot
	if sameBoot {
		jump -= r.Uptime - s.Last.Uptime
	}
	jump = significant(jump)
	next := State{Last: r, Doubt: significant(s.Doubt + jump)}
	if sameBoot && next.Doubt != 0 {
		next.Step = significant(s.Step + jump)
	}

	next.OnTrial = within(s.OnTrial, next.Doubt)
	switch {
	case next.OnTrial == 0, next.Doubt > 0 && jump < 0: // a new jump, or the old one did not hold
		next.OnTrial = next.Doubt
	case sameBoot:
		next.Lasted = s.Lasted + max(moved-jump, 0)
	case jump > 24*time.Hour: // a machine that is seldom on, or yet another wrong date
		next.Lasted = s.Lasted + Probation/2
	default:
		next.Lasted = s.Lasted + max(moved, 0)
	}
	if next.Lasted >= Probation {
		next.Doubt = significant(next.Doubt - next.OnTrial)
		next.Step, next.OnTrial, next.Lasted = within(next.Step, next.Doubt), next.Doubt, 0
	}
	return next
}

// Certain returns a time that has surely come, when the wall clock says wall.
func (s State) Certain(wall time.Time) time.Time { return wall.Add(-max(s.Doubt, 0)) }

// Latest returns a time that has surely not passed.
func (s State) Latest(wall time.Time) time.Time { return wall.Add(Tolerance - min(s.Doubt, 0)) }

// Skew is how far the wall clock is known to have jumped. Unlike Doubt, it
// leaves out time in which the machine may have been off.
func (s State) Skew() time.Duration {
	if s.Doubt < 0 {
		return s.Doubt
	}
	return within(s.Step, s.Doubt)
}

func significant(d time.Duration) time.Duration {
	if d.Abs() <= Tolerance {
		return 0
	}
	return d
}

// within clamps d to between 0 and bound, which may be negative.
func within(d, bound time.Duration) time.Duration { return min(max(d, min(bound, 0)), max(bound, 0)) }

package web

import (
	"fmt"
	"math"
	"time"

	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/tally"
)

// distribution is a histogram on a logarithmic axis that reaches past the
// timeout. Positions and sizes are percentages.
type distribution struct {
	Bars      []bar
	Ticks     []tick
	TimeoutAt float64
}

type bar struct {
	X, Y, Width, Height float64
	Class, Tip          string
}

type tick struct {
	X     float64
	Label string
}

func newDistribution(h tally.Histogram, timeout time.Duration) (d distribution) {
	if h.Total() == 0 {
		return d
	}
	// Powers of two in microseconds, and their quarters, are edges of the histogram's bins.
	// The axis is straight between two powers, so that all bars are equally wide.
	octave := func(d time.Duration) float64 {
		fraction, exponent := math.Frexp(max(float64(d)/float64(time.Microsecond), 1))
		return float64(exponent) + 2*fraction - 2
	}
	first := max(math.Floor(octave(min(h.Floor(0), timeout)))-1, 2)
	last := min(math.Ceil(octave(max(h.Floor(100), timeout)))+1, 50)
	at := func(d time.Duration) float64 { return math.Round(1e4*(octave(d)-first)/(last-first)) / 100 }

	var tallest float64
	for power := time.Microsecond << int(first); power < time.Microsecond<<int(last); power *= 2 {
		for from := power; from < 2*power; from += power / 4 {
			to := from + power/4
			n := h.AtLeast(from) - h.AtLeast(to)
			if n == 0 {
				continue
			}
			b := bar{X: at(from), Width: (at(to) - at(from)) * 0.88, Height: float64(n), Class: "accent"}
			b.Tip = fmt.Sprintf("%s to %s · %d calls", human.Duration(from), human.Duration(to), n)
			if to > timeout {
				b.Class = "bad"
			} else if to > insight.SlowFrom(timeout) {
				b.Class = "warn"
			}
			d.Bars, tallest = append(d.Bars, b), max(tallest, b.Height)
		}
	}
	for i := range d.Bars {
		b := &d.Bars[i]
		b.Height = max(math.Round(86*b.Height/tallest), 2)
		b.Y = 100 - b.Height
	}
	const ms = time.Millisecond
	for _, round := range []time.Duration{ms / 10, ms, 10 * ms, 100 * ms, time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour} {
		if x := at(round); x > 2 && x < 98 {
			d.Ticks = append(d.Ticks, tick{x, human.Duration(round)})
		}
	}
	d.TimeoutAt = at(timeout)
	return d
}

package tally

import (
	"math/bits"
	"time"
)

// Histogram counts durations in bins: one for each of the first 16
// microseconds, then eight for each doubling. So a bin is at most an eighth as
// wide as its durations. The zero value is empty.
//
// Stored roll-ups depend on this layout.
type Histogram struct {
	First  int     // the bin of Counts[0]
	Counts []int64 // never negative
}

// Bins is more than the bin of any duration.
const Bins = 512

func binOf(d time.Duration) int {
	micros := uint64(max(d.Microseconds(), 0))
	shift := max(bits.Len64(micros)-4, 0)
	return shift*8 + int(micros>>shift)
}

func binStart(bin int) time.Duration {
	shift := max(bin/8-1, 0)
	return time.Duration(bin-shift*8) << shift * time.Microsecond
}

func (h *Histogram) add(bin int, n int64) {
	h.cover(bin, bin+1)
	h.Counts[bin-h.First] = max(h.Counts[bin-h.First]+n, 0)
}

// cover allocates the bins from first up to end.
func (h *Histogram) cover(first, end int) {
	if len(h.Counts) == 0 {
		h.First = first
	}
	if first < h.First {
		h.Counts, h.First = append(make([]int64, h.First-first), h.Counts...), first
	}
	if missing := end - h.First - len(h.Counts); missing > 0 {
		h.Counts = append(h.Counts, make([]int64, missing)...)
	}
}

func (h *Histogram) merge(other Histogram) {
	if len(other.Counts) == 0 {
		return
	}
	h.cover(other.First, other.First+len(other.Counts))
	for i, n := range other.Counts {
		h.Counts[other.First-h.First+i] += n
	}
}

// Total is how many durations were counted.
func (h Histogram) Total() int64 { return h.AtLeast(0) }

// AtLeast counts the durations in d's bin and in those after it.
func (h Histogram) AtLeast(d time.Duration) (total int64) {
	for _, n := range h.Counts[min(max(binOf(d)-h.First, 0), len(h.Counts)):] {
		total += n
	}
	return total
}

func (h Histogram) in(bin int) int64 {
	if i := bin - h.First; i >= 0 && i < len(h.Counts) {
		return h.Counts[i]
	}
	return 0
}

func (h *Histogram) subtract(other Histogram) {
	for i, n := range other.Counts {
		h.add(other.First+i, -n)
	}
}

// binAt is the bin of the nearest-rank percentile p.
func (h Histogram) binAt(p int64) (bin int, ok bool) {
	rank := Rank(h.Total(), p)
	for i, n := range h.Counts {
		if rank <= n {
			return h.First + i, true
		}
		rank -= n
	}
	return 0, false
}

// Rank is the place of percentile p among n values in order, from 1.
func Rank(n, p int64) int64 { return max((n*p+99)/100, 1) }

// Floor is where the bin of percentile p starts, or 0 when there is none.
func (h Histogram) Floor(p int64) time.Duration {
	bin, _ := h.binAt(p)
	return binStart(bin)
}

// Durations is a histogram that also adds up each bin. Unlike a maximum, a sum
// can be taken back.
type Durations struct{ Calls, Micros Histogram }

func (d *Durations) add(took time.Duration) {
	d.Calls.add(binOf(took), 1)
	d.Micros.add(binOf(took), took.Microseconds())
}

// Percentile is the mean of the bin that holds percentile p, or 0 when there is
// none. So it never exceeds the slowest call, and is exact if the bin has one value.
func (d Durations) Percentile(p int64) time.Duration {
	bin, ok := d.Calls.binAt(p)
	if !ok {
		return 0
	}
	return time.Duration(d.Micros.in(bin)/max(d.Calls.in(bin), 1)) * time.Microsecond
}

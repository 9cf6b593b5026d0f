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

// binStart is in nanoseconds, as a float so that the last bin has an end.
func binStart(bin int) float64 {
	shift := max(bin/8-1, 0)
	return float64(uint64(bin-shift*8)<<shift) * float64(time.Microsecond)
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

// Percentile estimates the least duration that p percent of all do not
// exceed. It lies in the same bin as the true one, and is 0 when there is none.
func (h Histogram) Percentile(p int64) time.Duration {
	rank := max((h.Total()*p+99)/100, 1)
	for i, n := range h.Counts {
		if rank <= n {
			start, end := binStart(h.First+i), binStart(h.First+i+1)
			return time.Duration(start + (end-start)*(float64(rank)-0.5)/float64(n))
		}
		rank -= n
	}
	return 0
}

package insight

import (
	"maps"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/record/tally"
)

// exactDurations is how many different durations are kept before rounding starts.
const exactDurations = 1000

// latencies counts durations in bounded memory: exactly while they are few,
// then to three digits, which is within 0.5%. The zero value is ready.
type latencies struct {
	counts  map[time.Duration]int64
	n       int64
	longest time.Duration
	rounded bool
}

func (l *latencies) add(d time.Duration) {
	if l.counts == nil {
		l.counts = map[time.Duration]int64{}
	}
	l.n++
	l.longest = max(l.longest, d)
	if l.rounded {
		l.counts[threeDigits(d)]++
		return
	}
	l.counts[d]++
	if len(l.counts) > exactDurations {
		exact := l.counts
		l.counts, l.rounded = map[time.Duration]int64{}, true
		for d, n := range exact {
			l.counts[threeDigits(d)] += n
		}
	}
}

// percentile returns the least duration that p percent of all do not exceed.
func (l *latencies) percentile(p int64) time.Duration {
	rank := tally.Rank(l.n, p)
	for _, d := range slices.Sorted(maps.Keys(l.counts)) {
		rank -= l.counts[d]
		if rank <= 0 {
			return min(d, l.longest)
		}
	}
	return 0
}

func threeDigits(d time.Duration) time.Duration {
	step := time.Duration(1)
	for d/step >= 1000 {
		step *= 10
	}
	return d.Round(step)
}

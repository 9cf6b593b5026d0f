package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"
)

// A contender stands between the client and the server for one round.
type contender struct {
	name  string
	round func() sample
}

type sample struct {
	took      time.Duration   // from the first call until the contender has exited
	latencies []time.Duration // one for each call
	usage
}

func (s sample) rate() float64 { return float64(len(s.latencies)) / s.took.Seconds() }

// usage is that of the contender alone. It is zero where there is no /proc.
type usage struct {
	cpu       time.Duration
	peakMB    float64 // resident, with the pages of the binary that all processes share
	privateMB float64 // resident now, without them
}

func usageOf(pid int) usage {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}
	}
	status := must(process.NewStatus())
	return usage{
		cpu:    time.Duration(must(process.Stat()).CPUTime() * float64(time.Second)),
		peakMB: float64(status.VmHWM) / 1e6, privateMB: float64(status.RssAnon) / 1e6,
	}
}

// compare alternates, so that a busy moment does not fall on one contender.
// The first is the floor.
func compare(title string, contenders ...contender) {
	samples := make([][]sample, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			samples[i] = append(samples[i], c.round())
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "%s\tcalls/s\tshare\trange\tp50\tp99\tCPU a call\tpeak memory\tprivate\n", title)
	for i, c := range contenders {
		var shares []float64
		for round, s := range samples[i] {
			shares = append(shares, s.rate()/samples[0][round].rate())
		}
		s := slices.SortedFunc(slices.Values(samples[i]), func(a, b sample) int { return cmp.Compare(a.rate(), b.rate()) })[*rounds/2]
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%.2f to %.2f\t%v\t%v\t%v\t%.0f MB\t%.0f MB\n", c.name, s.rate(),
			quantile(shares, 0.5), slices.Min(shares), slices.Max(shares),
			quantile(s.latencies, 0.5).Round(time.Microsecond), quantile(s.latencies, 0.99).Round(time.Microsecond),
			(s.cpu / time.Duration(len(s.latencies))).Round(100*time.Nanosecond), s.peakMB, s.privateMB)
	}
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

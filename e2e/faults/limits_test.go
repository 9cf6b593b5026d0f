//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/decklog/decklog/internal/testenv"
)

const mib = 1 << 20

// capped lets a process have 1 GiB and two minutes of processor time, which
// unlike the time of day does not depend on what else the machine does.
func capped(t *testing.T, pid int) {
	ok(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1024 * mib, Max: 1024 * mib}, nil))
	ok(t, unix.Prlimit(pid, unix.RLIMIT_CPU, &unix.Rlimit{Cur: 120, Max: 120}, nil))
}

// limit is a stated limit, with a way to try a size against it through a door.
type limit[Door any] struct {
	name                 string
	below, above         int    // below may be left out where the try above shows what passes
	longBelow, longAbove int    // what -long takes in their place, if set
	waits                bool   // it mostly waits out a deadline, so it runs beside the others
	notInCI              string // why only -long runs it
	setup                setup
	sized                func(n int) setup // if the setup depends on the size
	try                  func(r *run, d Door, n int) string
	want                 [2]string // below and above, where %d is how far past longBelow
}

// tryLimits tries both sizes of each limit. open starts a capped door, and
// returns what ends it.
func tryLimits[Door any](t *testing.T, limits []limit[Door], open func(*run, setup) (d Door, end func())) {
	slow(t)
	var waiting sync.WaitGroup // t.Parallel would hold them back until the others were done
	defer waiting.Wait()
	for _, l := range limits {
		if *long {
			l.below, l.above = cmp.Or(l.longBelow, l.below), cmp.Or(l.longAbove, l.above)
		}
		try := func(n int, want string) {
			test := func(t *testing.T) {
				if l.notInCI != "" && !*long {
					t.Skip("it needs -long:", l.notInCI)
				}
				s := l.setup
				if l.sized != nil {
					s = l.sized(n)
				}
				r := newRun(t, s)
				d, end := open(r, s)
				if got := l.try(r, d, n); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
				end()
			}
			if name := fmt.Sprint(l.name, " ", n); l.waits {
				waiting.Go(func() { t.Run(name, test) })
			} else {
				t.Run(name, test)
			}
		}
		if l.below > 0 {
			try(l.below, l.want[0])
		}
		try(l.above, strings.ReplaceAll(l.want[1], "%d", fmt.Sprint(l.above-l.longBelow)))
	}
}

// slow leaves a test to CI, and to -long.
func slow(t *testing.T) {
	t.Helper()
	if !*long {
		testenv.Slow(t)
	}
}

func ifLong(then, otherwise int) int {
	if *long {
		return then
	}
	return otherwise
}

// notBefore fails a try that got a 408 sooner than the deadline allows, which
// no machine is slow enough to cause.
func notBefore(deadline time.Duration, try func(*run, *gateway, int) string) func(*run, *gateway, int) string {
	return func(r *run, g *gateway, n int) string {
		start := time.Now()
		got := try(r, g, n)
		if took := time.Since(start); strings.Contains(got, "408") && took < deadline {
			return fmt.Sprint(got, " after only ", took)
		}
		return got
	}
}

func processorTime(p *os.ProcessState) time.Duration {
	return (p.UserTime() + p.SystemTime()).Round(10 * time.Millisecond)
}

// tally counts outcomes, and reads as "3 ok, 2 timeout".
type tally struct {
	mu     sync.Mutex // guards the rest
	counts map[string]int
	total  int
}

func (t *tally) add(outcome string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	if outcome == "" {
		outcome = "ok"
	}
	if n > 0 {
		t.counts[outcome] += n
		t.total += n
	}
}

func (t *tally) size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// kinds names the outcomes, for when their numbers are up to the scheduler.
func (t *tally) kinds() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(t.counts)), ", ")
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(t.counts)) {
		parts = append(parts, fmt.Sprint(t.counts[outcome], " ", outcome))
	}
	return strings.Join(parts, ", ")
}

// inParallel calls do with each number below n, at most width at a time.
func inParallel(n, width int, do func(i int)) {
	var workers sync.WaitGroup
	for first := range width {
		workers.Go(func() {
			for i := first; i < n; i += width {
				do(i)
			}
		})
	}
	workers.Wait()
}

func text(size int) string { return `{"text":"` + strings.Repeat("many words", size/10) + `"}` }

func repeat(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

// reading is a page with one tool that only reads. more is the rest of its definition.
func reading(tool, more string) string {
	return `[{"name":"` + tool + `","annotations":{"readOnlyHint":true},` + more + `}]`
}

const anyInput = `"inputSchema":{"type":"object"}`

// exponential is a schema that takes all the time it is given over a long "a".
const exponential = `{"properties":{"a":{"pattern":"^(?:(?=a)(a+)+b|a+)$"}}}`

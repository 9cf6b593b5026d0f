//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const soakSamples = 120

// TestSoak holds a wrapper and a gateway on one home under a paced load.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("it runs for as long as -soak says")
	}
	r, every := newRun(t, setup{}), *soak/soakSamples
	r.key()
	// A wrapper has no /metrics, so the runtime is asked to list its goroutines.
	plain := r.Env
	r.Env = append(slices.Clip(plain), fmt.Sprintf("GODEBUG=scheddetail=1,schedtrace=%d", every.Milliseconds()))
	doors := []door{r.enter(openWrapper), r.enter(openGateway)}
	r.Env = plain

	var stops []func()
	for _, d := range doors {
		stops = append(stops, r.load(d, mixed, 25*time.Millisecond))
	}
	var memory, descriptors [2][]int
	for range soakSamples {
		passing, _ := doors[1].(*gateway).newSession() // a session and its process come and go
		if got := passing.exchange(http.MethodDelete, ""); got.status/100 != 2 {
			t.Errorf("the end of a session: %+v", got)
		}
		time.Sleep(every)
		for i, d := range doors {
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.pid()))
			ok(t, err)
			memory[i], descriptors[i] = append(memory[i], kibibytes(t, d.pid(), "VmRSS")), append(descriptors[i], len(open))
		}
	}
	r.awaitHealth()
	for i, name := range []string{"wrapper", "gateway"} {
		stops[i]()
		wantFlat(t, name+", resident KiB", memory[i], 3<<10)
		wantFlat(t, name+", descriptors", descriptors[i], 4)
		wantFlat(t, name+", goroutines", goroutines(doors[i].stop()), 8)
	}
	r.check()
	t.Log(new(totals).add(r))
}

// wantFlat compares the medians of fifths of the run. The first is for warming up.
func wantFlat(t *testing.T, what string, samples []int, slack int) {
	if len(samples) < soakSamples/2 {
		t.Fatalf("%s: only %d samples", what, len(samples))
	}
	var medians []int
	for i := range 5 {
		fifth := slices.Sorted(slices.Values(samples[i*len(samples)/5 : (i+1)*len(samples)/5]))
		medians = append(medians, fifth[len(fifth)/2])
	}
	t.Logf("%s: medians %v, most %d", what, medians, slices.Max(samples))
	if medians[4] > medians[1]+slack {
		t.Errorf("%s grew", what)
	}
}

// goroutines counts the living ones in each of the scheduler's reports.
func goroutines(stderr string) (counts []int) {
	for _, report := range strings.Split(stderr, "SCHED ")[1:] {
		const dead = ": status=6("
		counts = append(counts, strings.Count(report, "\n  G")-strings.Count(report, dead))
	}
	return counts
}

// kibibytes reads a figure such as VmRSS from a process's status.
func kibibytes(t *testing.T, pid int, name string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	ok(t, err)
	found := regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		t.Fatalf("process %d has ended", pid)
	}
	n, _ := strconv.Atoi(string(found[1]))
	return n
}

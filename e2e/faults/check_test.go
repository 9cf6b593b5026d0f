//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/testenv"
)

// check holds the records against what clients and servers saw. Every door
// and agent must have ended, and the store must work again.
func (r *run) check() {
	r.t.Helper()
	r.checkProcesses()
	defer r.HoldChores()()
	r.checkHooked(r.checkRows(), r.checkTrail())
	if r.t.Failed() {
		r.t.Fatalf("with -seed %d, after %v", *seed, r.counts)
	}
}

func (r *run) checkProcesses() {
	r.t.Helper()
	testenv.Eventually(r.t, "no server is left", func() bool { return len(r.servers()) == 0 })
}

func (r *run) checkRows() []rig.Row {
	r.t.Helper()
	var stderr bytes.Buffer
	export := r.Command("export")
	export.Stderr = &stderr
	out, err := export.Output()
	if err != nil {
		r.t.Fatalf("export: %v: %s", err, &stderr)
	}
	r.countLost(stderr.String())

	rows, twice, untrue, missing := map[string]bool{}, 0, 0, 0
	all := rig.Lines[rig.Row](r.t, out)
	for _, row := range all {
		if rows[row.TraceID] {
			twice++
		}
		rows[row.TraceID] = true
		if code, answered := r.answered[row.TraceID]; answered && code != row.Error {
			untrue++
		}
	}
	for id := range r.answered {
		if !rows[id] {
			missing++
		}
	}
	if twice > 0 || untrue > 0 || missing != r.lost {
		r.t.Errorf("of %d answered calls, %d have no row and %d were counted as lost; %d rows are repeats, and %d differ from the answer",
			len(r.answered), missing, r.lost, twice, untrue)
	}
	if left, _ := filepath.Glob(r.Path("journals/*")); len(left) > 0 {
		r.t.Errorf("journals are left: %v", left)
	}
	return all
}

// countLost takes a process's last word on the rows that it lost.
func (r *run) countLost(stderr string) {
	if said := regexp.MustCompile(`(\d+) rows (of the call log were|in \S+ are) lost`).FindStringSubmatch(stderr); said != nil {
		n, _ := strconv.Atoi(said[1])
		r.lost += n
	}
}

// checkTrail goes by the digest of each change's input, since a call that was
// cut off has an intent but no row.
func (r *run) checkTrail() (intended func(input string) (call string)) {
	r.t.Helper()
	trail := r.Trail() // which verifies the chain
	notRun := map[string]bool{}
	for _, e := range trail {
		notRun[e.Call] = notRun[e.Call] || e.Outcome == "not_run"
	}
	key, err := home.Home{Dir: r.Dir}.Key("")
	ok(r.t, err)
	keys := audit.NewKeys(key)
	digest := func(input string) string { return string(keys.Input([]byte(input))) }

	faults, intents, unspent := map[string]int{}, map[string]int{}, map[string]bool{}
	gatedInput, calls := digest(arguments(string(gated))), map[string]string{}
	for _, e := range trail {
		switch e.Kind {
		case "approved":
			unspent[e.Approval] = true
		case "intent":
			if e.Input == gatedInput && !unspent[e.Approval] {
				faults["intents have an approval that was spent before, or never given"]++
			}
			delete(unspent, e.Approval)
			if !notRun[e.Call] {
				intents[e.Input]++
				calls[e.Input] = e.Call
			}
		}
	}
	for _, mark := range r.noted("changes") {
		input := digest(arguments(mark))
		if intents[input]--; intents[input] < 0 {
			faults["changes ran without an intent of their own"]++
		}
	}
	for fault, n := range faults {
		r.t.Errorf("%d %s", n, fault)
	}
	return func(input string) string { return calls[digest(input)] }
}

// totals is what one or more checks have covered.
type totals struct{ answered, changes, approved, lost, hooked, hookKills int }

func (s *totals) add(r *run) *totals {
	s.answered, s.lost = s.answered+len(r.answered), s.lost+r.lost
	s.hooked, s.hookKills = s.hooked+len(r.hooked), s.hookKills+r.hookKills
	for _, mark := range r.noted("changes") {
		if s.changes++; mark == string(gated) {
			s.approved++
		}
	}
	return s
}

func (s *totals) String() string {
	return fmt.Sprintf("%d answered calls, %d executed changes, %d of them approved, %d calls through hooks, %d hooks killed, %d rows lost",
		s.answered, s.changes, s.approved, s.hooked, s.hookKills, s.lost)
}

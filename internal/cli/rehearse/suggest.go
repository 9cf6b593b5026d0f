package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/human"
)

const (
	enoughCalls  = 20 // fewer say too little to set a number by
	leastTimeout = 5 * time.Second
	leastLimit   = 5
	headroom     = 2              // a limit is this many times the peak
	enoughHours  = 24 * time.Hour // a shorter log says too little about hours
)

// Suggest returns a commented configuration under which every call of the log
// that succeeded would succeed again, and how many calls it rests on.
func Suggest(log Log) (yaml string, calls int64, err error) {
	s, err := newSurvey(log)
	if err != nil {
		return "", 0, err
	}
	if s.calls == 0 {
		return "# There are no calls to suggest a configuration from.\n", 0, nil
	}
	tools := slices.SortedFunc(maps.Values(s.tools), func(a, b *usage) int {
		return cmp.Or(cmp.Compare(a.server, b.server), cmp.Compare(a.tool, b.tool))
	})
	annotating := map[string]bool{} // the servers that are known to annotate tools
	for _, t := range log.Tools {
		annotating[t.Server] = annotating[t.Server] || t.Effect() != call.Destructive
	}
	var d, presets, effects, rules, approvals draft
	for _, u := range tools {
		effect := effects.effect(u, annotating[u.server])
		rules.rules(u, effect)
		rules.budget(u, s.unlisted > 0)
		approvals.approval(u, effect)
	}
	d.settings(s)
	presets.presets(s.presets)
	d.section("use:", &presets)
	d.section("tools:", &effects)
	d.section("rules:", &rules)
	d.section("  # Approvals to consider. Without its # marks, each makes a call wait for a person.", &approvals)
	return d.String(), s.calls, nil
}

// draft is YAML in the making.
type draft struct{ strings.Builder }

// linef adds one line, whatever characters a name in it has.
func (d *draft) linef(format string, args ...any) {
	d.WriteString(human.Printable(fmt.Sprintf(format, args...)) + "\n")
}

func (d *draft) section(title string, body *draft) {
	if body.Len() > 0 {
		d.WriteString("\n" + title + "\n" + strings.TrimPrefix(body.String(), "\n"))
	}
}

func (d *draft) settings(s *survey) {
	const layout = "2006-01-02 15:04"
	d.linef("# Suggested from %s, %s to %s UTC.", callCount(s.calls), s.first.UTC().Format(layout), s.last.UTC().Format(layout))
	d.linef("# Nothing has been applied. Edit this file, then try it with: decklog replay FILE")
	if s.leftOut > 0 {
		d.linef("# No rule is suggested for %s of tools whose names the log lacks, or past the first %d tools.", callCount(s.leftOut), maxTools)
	}
	d.linef("")
	if s.invalid > 0 {
		d.linef("invalid_arguments: warn  # %s broke a tool's schema and still succeeded", callCount(s.invalid))
	} else {
		d.linef("invalid_arguments: auto  # enforced: no successful call broke its tool's schema (failed calls that did: %d)", s.invalidFailed)
	}
	if s.unlisted > 0 {
		d.linef("unknown_tools: forward  # %s succeeded with a tool that its server does not list", callCount(s.unlisted))
	}
}

// effect adds what there is to say of a tool's effect, and returns the one that
// the suggestion leaves it with.
func (d *draft) effect(u *usage, serverAnnotates bool) call.Effect {
	guess, word := guessEffect(u.toolName)
	switch {
	case u.hooked != 0: // a shell has no one effect
		return u.hooked.Heaviest()
	case u.recorded != "" && u.recorded != u.annotated && u.plain():
		d.linef("  %q: {effect: %s}  # as on its latest call; by its annotations it is %s", u, u.recorded, u.annotated)
		return u.recorded
	case u.annotated != call.Destructive, serverAnnotates && (guess == "" || guess == call.Destructive):
	case guess == "" || !u.plain():
		d.linef("  # %s: no guess from its name, so it counts as destructive", u)
	case serverAnnotates:
		// The store does not tell whether the server said nothing, or said destructive.
		d.linef("  # %q: {effect: %s}  # a guess from %q, left off: its server annotates other tools, and may mean destructive", u, guess, word)
	default:
		d.linef("  %q: {effect: %s}  # a guess from %q in its name: check it", u, guess, word)
		return guess
	}
	return u.annotated
}

func (d *draft) rules(u *usage, effect call.Effect) {
	d.linef("")
	d.linef("  # %s (%s): %s", u, effect, callCount(u.calls))
	var actions []string
	if timeout, evidence := u.timeout(); timeout > 0 {
		actions = append(actions, fmt.Sprintf("timeout: %s  # %s", human.Duration(timeout), evidence))
	} else {
		d.linef("  # No timeout: %s.", evidence)
	}
	switch {
	case !effect.Changes():
	case u.calls < enoughCalls:
		d.linef("  # No limit: that takes %d calls.", enoughCalls)
	default:
		actions = append(actions, u.limit(u.perMinute, "1m", "minute"))
	}
	d.rule("  ", u, actions...)
	if effect.Changes() && u.calls >= enoughCalls && u.last.Sub(u.first) >= enoughHours {
		d.rule("  ", u, u.limit(u.perHour, "1h", "hour"))
	}
}

func (d *draft) approval(u *usage, effect call.Effect) {
	if effect == call.Send || effect == call.Destructive {
		d.rule("  # ", u, fmt.Sprintf("approval: true  # %s; it would have held %s", effect, callCount(u.calls)))
	}
}

func (d *draft) rule(margin string, u *usage, actions ...string) {
	if len(actions) == 0 {
		return
	}
	for _, line := range u.matcher() {
		d.linef("%s%s", margin, line)
	}
	for _, line := range actions {
		d.linef("%s  %s", margin, line)
	}
}

// timeout is 0 when there is too little to go by.
func (u *usage) timeout() (timeout time.Duration, evidence string) {
	if u.hooked != 0 {
		return 0, "the agent runs this tool itself"
	}
	runs := u.runs.Total()
	if runs.Slowest == nil || runs.Calls < enoughCalls && time.Duration(*runs.Slowest) < policy.DefaultTimeout {
		return 0, fmt.Sprintf("that takes %d answered calls, and it has %d", enoughCalls, runs.Calls)
	}
	median, p95, slowest := time.Duration(*runs.P50), time.Duration(*runs.P95), time.Duration(*runs.Slowest)
	evidence = fmt.Sprintf("%d answered: median %s, p95 %s, slowest %s", runs.Calls, human.Duration(median), human.Duration(p95), human.Duration(slowest))
	if u.timeouts > 0 {
		evidence += fmt.Sprintf("; %d more timed out", u.timeouts)
	}
	timeout, unit := max(4*p95, 2*slowest, leastTimeout), time.Second
	if timeout > time.Minute {
		unit = time.Minute
	}
	return time.Duration(roundUp(int64((timeout+unit-1)/unit))) * unit, evidence
}

func (u *usage) limit(peak int32, every, period string) string {
	line := fmt.Sprintf("limit: {calls: %d, per: key, every: %s}  # one caller's busiest %s had %s",
		roundUp(int64(max(headroom*peak, leastLimit))), every, period, callCount(int64(peak)))
	if u.stopped > 0 {
		line += fmt.Sprintf("; refused calls count (%d in all)", u.stopped)
	}
	return line
}

// roundUp returns a number that a person would choose: 7, 15, 45, 150, 4500.
func roundUp(n int64) int64 {
	if n <= 10 {
		return n
	}
	step := int64(5)
	for n > 20*step {
		step *= 10
	}
	return (n + step - 1) / step * step
}

func callCount(n int64) string { return human.Count(n, "call", "calls") }

package insight

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
)

// The formula of docs/reference/log.md#health. A weight is the points lost if
// every call that went to the server ended that way.
const (
	minCalls = 10

	brokenWeight    = 300
	toolErrorWeight = 150 // a tool may be right to say no
	gaveUpWeight    = 150 // a person may have changed their mind
	slowWeight      = 40

	healthyFrom  = 90
	degradedFrom = 60

	slowByDefault = 30 * time.Second
	// A caller who cancels after this long is taken to have met a timeout of its own.
	gaveUpFrom = 4 * time.Second
)

// Grade is a score in a word.
type Grade string

// The grades.
const (
	Healthy  Grade = "healthy"
	Degraded Grade = "degraded"
	Failing  Grade = "failing"
	TooFew   Grade = "too few calls"
)

// Health says how well a server does its part.
type Health struct {
	Score   int // from 0 to 100; meaningless with TooFew
	Grade   Grade
	Reasons []Reason // the costliest first
}

// Reason is one kind of trouble. Only the server's costs points.
type Reason struct {
	Blame  call.Blame
	Text   string // such as "12% timed out"
	Calls  int64
	Points int
}

// Evidence is what a score rests on. That of a server is the sum of its tools'.
type Evidence struct {
	succeeded, slow, gaveUp                    int64
	timeouts, unreachable, broken, toolErrors  int64
	invalid, otherMistakes, cancelled, refused int64
}

// ToolTimeout is the timeout of a tool's calls, apart from rules on callers or arguments.
func ToolTimeout(p *policy.Policy, tool tally.Tool, effect call.Effect) time.Duration {
	return p.Decide(policy.Call{Server: tool.Server, Tool: tool.Name, Effect: effect}).Timeout
}

// SlowFrom is how long a slow call takes: half of the timeout, if one was set.
func SlowFrom(timeout time.Duration) time.Duration {
	if timeout == policy.DefaultTimeout {
		return slowByDefault
	}
	return timeout / 2
}

// AddCounts adds the calls of one tool.
func (e *Evidence) AddCounts(c *tally.Counts, timeout time.Duration) {
	e.succeeded += c.Calls - c.Failed()
	took := func(d time.Duration) int64 { return max(c.Latency.AtLeast(d)-c.Errors[call.Timeout], 0) }
	// Roll-ups do not say which of the long calls were cancelled, only how many can have been.
	gaveUp := min(c.Errors[call.Cancelled], took(min(gaveUpFrom, SlowFrom(timeout))))
	e.gaveUp, e.slow = e.gaveUp+gaveUp, e.slow+max(took(SlowFrom(timeout))-gaveUp, 0)
	for code, n := range c.Errors {
		*e.counter(code) += n
	}
}

func (e *Evidence) addRow(r *calllog.Row, timeout time.Duration) {
	*e.counter(r.Error)++
	switch d, ok := tally.TimeInTool(r); {
	case !ok, r.Error == call.Timeout:
	case r.Error == call.Cancelled && d >= min(gaveUpFrom, SlowFrom(timeout)):
		e.gaveUp++
	case d >= SlowFrom(timeout):
		e.slow++
	}
}

func (e *Evidence) counter(code call.Code) *int64 {
	switch code {
	case "":
		return &e.succeeded
	case call.Timeout:
		return &e.timeouts
	case call.UpstreamUnavailable:
		return &e.unreachable
	case call.UpstreamError:
		return &e.broken
	case call.InvalidArguments:
		return &e.invalid
	case call.Cancelled:
		return &e.cancelled
	}
	switch code.Blame() {
	case call.OnCaller:
		return &e.otherMistakes
	case call.OnGuard:
		return &e.refused
	}
	return &e.toolErrors
}

// Health applies the formula.
func (e *Evidence) Health() Health {
	served := e.succeeded + e.timeouts + e.unreachable + e.broken + e.toolErrors
	all := served + e.invalid + e.otherMistakes + e.cancelled + e.refused
	served += e.gaveUp
	h := Health{Score: 100}
	add := func(blame call.Blame, calls, of int64, weight float64, what string) {
		if calls == 0 {
			return
		}
		r := Reason{Blame: blame, Calls: calls, Text: fmt.Sprintf("%d of %d %s", calls, max(of, calls), what)}
		if of >= minCalls {
			r.Text, r.Points = Percent(min(calls, of), of)+" "+what, int(math.Round(weight*min(float64(calls)/float64(of), 1)))
		}
		h.Score, h.Reasons = max(h.Score-r.Points, 0), append(h.Reasons, r)
	}
	add(call.OnServer, e.timeouts, served, brokenWeight, "timed out")
	add(call.OnServer, e.unreachable, served, brokenWeight, "could not reach the server")
	add(call.OnServer, e.broken, served, brokenWeight, "got a protocol error")
	add(call.OnServer, e.toolErrors, served, toolErrorWeight, "failed in the tool")
	add(call.OnServer, e.gaveUp, served, gaveUpWeight, "were given up on by the caller")
	add(call.OnServer, e.slow, served, slowWeight, "were slow")
	add(call.OnCaller, e.invalid, all, 0, "had invalid arguments")
	add(call.OnCaller, e.otherMistakes, all, 0, "were malformed, too large or for no known tool")
	add(call.OnCaller, e.cancelled-e.gaveUp, all, 0, "were cancelled by the caller")
	add(call.OnGuard, e.refused, all, 0, "were refused by a guard")
	slices.SortStableFunc(h.Reasons, func(a, b Reason) int {
		return cmp.Or(cmp.Compare(b.Points, a.Points), cmp.Compare(b.Calls, a.Calls))
	})
	switch {
	case served < minCalls:
		h.Grade = TooFew
	case h.Score >= healthyFrom:
		h.Grade = Healthy
	case h.Score >= degradedFrom:
		h.Grade = Degraded
	default:
		h.Grade = Failing
	}
	return h
}

// Scored reports whether there were enough calls for a score.
func (h Health) Scored() bool { return h.Grade != TooFew }

// Percent writes a fraction so that a part never reads as none, or as all.
func Percent(part, whole int64) string {
	switch percent := 100 * float64(part) / float64(max(whole, 1)); {
	case part == 0 || part == whole || percent >= 9.95 && percent < 99.5:
		return fmt.Sprintf("%.0f%%", percent)
	case percent < 0.1:
		return "<0.1%"
	default:
		return fmt.Sprintf("%.1f%%", min(percent, 99.9))
	}
}

package rehearse

import (
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/console/insight"
	"github.com/decklog/decklog/internal/record/calllog"
)

const (
	maxTools   = 1000   // so that the suggestion fits in a configuration file
	maxCallers = 20_000 // pairs of a tool and a caller; later ones share their tool's one count
)

// survey is what a log says about its tools.
type survey struct {
	calls       int64
	first, last time.Time
	tools       map[toolName]*usage
	callers     int
	presets     *presetTrial

	// Successful calls that a stricter setting would have refused, and failed ones.
	invalid, invalidFailed, unlisted int64
	leftOut                          int64 // calls of tools that no rule can name, or past maxTools
}

// usage is what a log says about one tool.
type usage struct {
	toolName
	annotated, recorded call.Effect // by the server's word; on the latest row, unless the tool has changed since
	first, last         time.Time
	hooked              call.EffectSet // those of its calls, if it is an agent's own tool

	calls, stopped, timeouts int64           // stopped ones never ran
	runs                     insight.Summary // the run times of the answered ones

	paces              map[string]*pace // by caller
	perMinute, perHour int32            // the most that any caller made
	spending           spending
}

type pace struct {
	minute, hour window[int32]
	day          *window[float64] // of amounts
}

func newSurvey(log Log) (*survey, error) {
	presets, err := newPresetTrial(log)
	if err != nil {
		return nil, err
	}
	s := &survey{tools: map[toolName]*usage{}, presets: presets}
	tools := log.catalogue()
	for row, err := range readAhead(log.Rows) {
		if err != nil {
			return nil, err
		}
		s.add(row, tools)
		presets.add(row)
	}
	return s, nil
}

func (s *survey) add(row *calllog.Row, tools catalogue) {
	s.calls++
	if s.calls == 1 {
		s.first = row.Time
	}
	s.last = row.Time
	if row.Method != "" { // suggestions are about tools
		return
	}
	switch invalid := row.Error == call.InvalidArguments || slices.Contains(row.Warnings, call.InvalidArguments); {
	case invalid && row.OK():
		s.invalid++
	case invalid:
		s.invalidFailed++
	}
	if row.OK() && slices.Contains(row.Warnings, call.UnknownTool) {
		s.unlisted++
	}
	name := toolName{row.Server, row.Tool}
	u := s.tools[name]
	if u == nil {
		if nameless(row.Tool) || len(s.tools) == maxTools {
			s.leftOut++
			return
		}
		u = &usage{toolName: name, first: row.Time, paces: map[string]*pace{}}
		s.tools[name] = u
	}
	u.last, u.annotated, u.recorded = row.Time, tools.effect(row), ""
	if tools.current(row) {
		u.recorded = row.Effect
	}
	if row.Source == calllog.Hook {
		u.hooked |= row.Effect.Set()
	}
	switch {
	case answered(row):
		u.runs.Add(&calllog.Row{Duration: row.Run})
	case row.Error == call.Timeout:
		u.timeouts++
	case !ran(row):
		u.stopped++
	}
	if row.Continues != "" {
		return
	}
	// Refused calls count too: let through, they would use up the limit for the others.
	u.calls++
	p := s.paceOf(u, caller(row))
	u.perMinute = max(u.perMinute, p.minute.add(row.Time, time.Minute, 1))
	u.perHour = max(u.perHour, p.hour.add(row.Time, time.Hour, 1))
	if row.Effect.Changes() {
		u.spending.add(row, p)
	}
}

func (s *survey) paceOf(u *usage, caller string) *pace {
	if u.paces[caller] == nil && s.callers >= maxCallers {
		caller = ""
	}
	if u.paces[caller] == nil {
		u.paces[caller] = new(pace)
		s.callers++
	}
	return u.paces[caller]
}

// window counts recent calls in fixed memory. It slides by sixtieths of its
// length and covers one more than sixty, so its count is never too low.
type window[T int32 | float64] struct {
	slots  [61]T
	newest int64
	total  T
}

func (w *window[T]) add(t time.Time, length time.Duration, weight T) (count T) {
	size := int64(len(w.slots))
	slot := max(w.newest, t.UnixNano()/int64(length/60))
	for old := max(w.newest, slot-size) + 1; old <= slot; old++ {
		w.total -= w.slots[old%size]
		w.slots[old%size] = 0
	}
	w.newest = slot
	w.slots[slot%size] += weight
	w.total += weight
	return w.total
}

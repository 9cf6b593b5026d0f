// Package insight draws conclusions from rows of the call log.
package insight

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
)

// By is what a summary groups calls by. The zero value is by tool.
type By string

// The groupings.
const (
	ByTool   By = "tool"
	ByServer By = "server"
	ByKey    By = "key"
	ByError  By = "error"
)

// Groupings lists every grouping.
func Groupings() []By { return []By{ByTool, ByServer, ByKey, ByError} }

// ParseBy returns the grouping that s names.
func ParseBy(s string) (By, error) {
	if by := By(s); slices.Contains(Groupings(), by) {
		return by, nil
	}
	return "", errors.New("calls are grouped by tool, server, key or error")
}

func (by By) name(row *calllog.Row) string {
	switch by {
	case ByServer:
		return row.Server
	case ByKey:
		return cmp.Or(row.KeyID, row.User) // as the key filter has it
	case ByError:
		return string(row.Error)
	}
	return row.Tool
}

const (
	maxGroups = 2000
	maxCodes  = 50 // of one group

	other = "(other)" // the name of all that come past a bound
)

// Summary counts calls and their latency in bounded memory. The zero value
// groups by tool.
type Summary struct {
	By    By
	Rules *policy.Policy // they say when a call is slow; may be nil

	timeouts map[tally.Tool]time.Duration
	groups   map[string]*figures
	total    figures
}

// Group is the figures of the calls that share a name.
type Group struct {
	Name   string           `json:"-"`
	Calls  int64            `json:"calls"`
	Failed int64            `json:"failed"`
	Errors map[string]int64 `json:"errors"` // failures by code

	// These are nil when no call has a duration.
	P50     *Millis `json:"p50_ms"`
	P95     *Millis `json:"p95_ms"`
	Slowest *Millis `json:"max_ms"`

	SlowestID string `json:"slowest_id,omitempty"`

	// Only tools and servers have these. Score is absent with too few calls.
	Score   *int     `json:"health,omitzero"`
	Grade   Grade    `json:"health_grade,omitempty"`
	Reasons []string `json:"health_reasons,omitempty"`
}

// Millis is a duration that JSON holds as milliseconds.
type Millis time.Duration

// MarshalJSON writes the milliseconds, with fractions.
func (m Millis) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(m) / float64(time.Millisecond))
}

// AddAll counts rows, such as those of a store, up to the first error.
func (s *Summary) AddAll(rows iter.Seq2[*calllog.Row, error]) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		s.Add(row)
	}
	return nil
}

// Add counts a row. One with a negative duration counts for all but latency.
func (s *Summary) Add(row *calllog.Row) {
	if s.groups == nil {
		s.groups = map[string]*figures{}
	}
	name := admit(s.groups, cmp.Or(s.By.name(row), calllog.None), maxGroups)
	if s.groups[name] == nil {
		s.groups[name] = &figures{}
	}
	s.groups[name].add(row)
	s.total.add(row)
	if s.Scores() {
		s.groups[name].evidence.addRow(row, s.timeout(row))
	}
}

// Scores reports whether the groups have a health.
func (s *Summary) Scores() bool { return s.By != ByKey && s.By != ByError }

func (s *Summary) timeout(row *calllog.Row) time.Duration {
	if s.Rules == nil {
		return policy.DefaultTimeout
	}
	tool := tally.Tool{Server: row.Server, Name: row.Tool}
	if s.timeouts[tool] == 0 {
		if s.timeouts == nil || len(s.timeouts) >= maxGroups {
			s.timeouts = map[tally.Tool]time.Duration{}
		}
		s.timeouts[tool] = ToolTimeout(s.Rules, tool, row.Effect)
	}
	return s.timeouts[tool]
}

// Groups returns the groups, busiest first.
func (s *Summary) Groups() []Group {
	groups := make([]Group, 0, len(s.groups))
	for name, t := range s.groups {
		g := t.group(name)
		if s.Scores() {
			g.setHealth(t.evidence.Health())
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// Total returns the figures of all calls together.
func (s *Summary) Total() Group { return s.total.group("") }

// MarshalJSON writes an object with a member for each group.
func (s *Summary) MarshalJSON() ([]byte, error) {
	byName := map[string]Group{}
	for _, g := range s.Groups() {
		byName[g.Name] = g
	}
	return json.Marshal(byName, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func (g *Group) setHealth(h Health) {
	g.Grade = h.Grade
	if h.Scored() {
		g.Score = &h.Score
	}
	for _, reason := range h.Reasons {
		g.Reasons = append(g.Reasons, reason.Text)
	}
}

// Codes returns the codes of the group's failures, commonest first.
func (g Group) Codes() []string {
	return slices.SortedFunc(maps.Keys(g.Errors), func(a, b string) int {
		return cmp.Or(cmp.Compare(g.Errors[b], g.Errors[a]), cmp.Compare(a, b))
	})
}

type figures struct {
	calls, failed int64
	errors        map[string]int64
	latencies     latencies
	slowestID     string
	evidence      Evidence
}

func (t *figures) add(row *calllog.Row) {
	t.calls++
	if !row.OK() {
		if t.errors == nil {
			t.errors = map[string]int64{}
		}
		t.failed++
		t.errors[admit(t.errors, string(row.Error), maxCodes)]++
	}
	if row.Duration >= 0 {
		if row.Duration >= t.latencies.longest {
			t.slowestID = row.ID
		}
		t.latencies.add(row.Duration)
	}
}

func (t *figures) group(name string) Group {
	g := Group{Name: name, Calls: t.calls, Failed: t.failed, Errors: maps.Clone(t.errors), SlowestID: t.slowestID}
	if t.latencies.n > 0 {
		g.P50 = new(Millis(t.latencies.percentile(50)))
		g.P95 = new(Millis(t.latencies.percentile(95)))
		g.Slowest = new(Millis(t.latencies.longest))
	}
	return g
}

// admit returns the name to count under in m, which holds about limit names.
func admit[V any](m map[string]V, name string, limit int) string {
	if _, ok := m[name]; ok || len(m) < limit {
		return name
	}
	return other
}

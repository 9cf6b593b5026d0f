// Package tally counts calls by tool and by caller. Counts can be added up and
// taken back, which lets the store keep them true as rows come and go.
package tally

import (
	"cmp"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

// A Period tells this many tools and callers apart, and counts the rest under Other.
const (
	maxTools   = 1000
	maxCallers = 200

	Other = "(other)"
)

// Tool names a tool of a server.
type Tool struct{ Server, Name string }

// Caller is a key's id or a user, with the client that it used.
type Caller struct{ ID, Client string }

// Counts are the figures of some calls. The zero value is empty.
type Counts struct {
	Calls   int64
	Errors  map[call.Code]int64
	Latency Histogram   // of TimeInTool; a caller's is empty
	Took    Durations   // of every call from arrival to answer, as a summary has it; a caller's is empty
	Effect  call.Effect // of a tool's latest call that had one
}

// Failed counts the calls that were refused or failed.
func (c *Counts) Failed() (total int64) {
	for _, n := range c.Errors {
		total += n
	}
	return total
}

// Merge adds other to c.
func (c *Counts) Merge(other *Counts) {
	c.Calls += other.Calls
	c.Effect = cmp.Or(other.Effect, c.Effect)
	c.Latency.merge(other.Latency)
	c.Took.Calls.merge(other.Took.Calls)
	c.Took.Micros.merge(other.Took.Micros)
	for code, n := range other.Errors {
		c.AddErrors(code, n)
	}
}

// AddErrors changes the count of one code.
func (c *Counts) AddErrors(code call.Code, n int64) {
	if c.Errors == nil {
		c.Errors = map[call.Code]int64{}
	}
	c.Errors[code] += n
	if c.Errors[code] <= 0 {
		delete(c.Errors, code)
	}
}

// TimeInTool is how long a call's server took, without any wait for approval.
// A call that was refused has none.
func TimeInTool(r *calllog.Row) (d time.Duration, ok bool) {
	if r.Run > 0 {
		return r.Run, true
	}
	return r.Duration, r.Duration >= 0 && (r.OK() || r.Error.Blame() == call.OnServer)
}

// Period holds the counts of one stretch of time.
type Period struct {
	Start   time.Time
	Tools   map[Tool]*Counts
	Callers map[Caller]*Counts
}

// NewPeriod returns an empty period.
func NewPeriod(start time.Time) *Period {
	return &Period{Start: start, Tools: map[Tool]*Counts{}, Callers: map[Caller]*Counts{}}
}

// Add counts a row.
func (p *Period) Add(r *calllog.Row) {
	tool := Tool{r.Server, r.Tool}
	c := countsOf(p.Tools, tool, Tool{Name: Other}, maxTools)
	c.count(r)
	c.Effect = cmp.Or(r.Effect, c.Effect)
	c.Took.add(r.Duration)
	if d, ok := TimeInTool(r); ok {
		c.Latency.add(binOf(d), 1)
	}
	countsOf(p.Callers, Caller{cmp.Or(r.KeyID, r.User), r.Client}, Caller{ID: Other}, maxCallers).count(r)
}

func (c *Counts) count(r *calllog.Row) {
	c.Calls++
	if !r.OK() {
		c.AddErrors(r.Error, 1)
	}
}

// Merge adds other to p.
func (p *Period) Merge(other *Period) {
	for tool, c := range other.Tools {
		countsOf(p.Tools, tool, Tool{Name: Other}, maxTools).Merge(c)
	}
	for caller, c := range other.Callers {
		countsOf(p.Callers, caller, Caller{ID: Other}, maxCallers).Merge(c)
	}
}

// Subtract takes other out of p.
func (p *Period) Subtract(other *Period) {
	subtract(p.Tools, other.Tools, Tool{Name: Other})
	subtract(p.Callers, other.Callers, Caller{ID: Other})
}

// Total adds up the tools.
func (p *Period) Total() *Counts {
	var total Counts
	for _, c := range p.Tools {
		total.Merge(c)
	}
	return &total
}

func countsOf[K comparable](m map[K]*Counts, key, other K, limit int) *Counts {
	c := m[key]
	// other takes no place, or a merge would push a name out, whichever came last.
	if c == nil && (len(m) > limit || len(m) == limit && m[other] == nil) {
		key, c = other, m[other]
	}
	if c == nil {
		c = &Counts{}
		m[key] = c
	}
	return c
}

func subtract[K comparable](from, taken map[K]*Counts, other K) {
	for key, t := range taken {
		if from[key] == nil {
			key = other
		}
		c := from[key]
		if c == nil {
			continue
		}
		for code, n := range t.Errors {
			c.AddErrors(code, -n)
		}
		c.Latency.subtract(t.Latency)
		c.Took.Calls.subtract(t.Took.Calls)
		c.Took.Micros.subtract(t.Took.Micros)
		c.Calls -= t.Calls
		if c.Calls <= 0 {
			delete(from, key)
		}
	}
}

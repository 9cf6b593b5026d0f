package telemetry

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

// A server names its own tools, so their number is capped: for each workspace,
// that one cannot crowd out the rest, and in all.
const (
	maxToolsPerWorkspace = 500
	maxTools             = 2000
	maxWorkspaces        = 200
	other                = "(other)"
)

// Counts are the calls of one process, for Prometheus.
type Counts struct {
	started  time.Time
	codes    []call.Code // "" for success, and then every error
	inFlight atomic.Int64

	mu         sync.Mutex // guards the rest
	total      series
	tools      map[toolKey]*series
	workspaces map[string]int // how many of tools each has
}

type toolKey struct{ workspace, server, tool string }

type series struct {
	outcomes []uint64                        // as Counts.codes
	buckets  [len(durationBounds) + 1]uint64 // not cumulative
	seconds  float64
}

// NewCounts returns counts of no calls.
func NewCounts() *Counts {
	codes := append([]call.Code{""}, call.Errors()...)
	return &Counts{
		started: time.Now(), codes: codes, total: series{outcomes: make([]uint64, len(codes))},
		tools: map[toolKey]*series{}, workspaces: map[string]int{},
	}
}

func (c *Counts) add(row *calllog.Row) {
	seconds := row.Duration.Seconds()
	outcome := slices.Index(c.codes, row.Error)
	bucket, _ := slices.BinarySearch(durationBounds[:], seconds)

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range [...]*series{&c.total, c.seriesOf(toolKey{row.Workspace, row.Server, row.Tool})} {
		if outcome >= 0 {
			s.outcomes[outcome]++
		}
		s.buckets[bucket]++
		s.seconds += seconds
	}
}

func (c *Counts) seriesOf(key toolKey) *series {
	if s := c.tools[key]; s != nil {
		return s
	}
	switch n := c.workspaces[key.workspace]; {
	case n == 0 && len(c.workspaces) >= maxWorkspaces:
		key = toolKey{other, other, other}
	case n >= maxToolsPerWorkspace || len(c.tools) >= maxTools:
		key.server, key.tool = other, other
	}
	if c.tools[key] == nil {
		c.tools[key] = &series{outcomes: make([]uint64, len(c.codes))}
		c.workspaces[key.workspace]++
	}
	return c.tools[key]
}

// snapshot copies the series, so that a slow scraper holds up no call.
func (c *Counts) snapshot(sees func(workspace string) bool) (total series, tools map[toolKey]series) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tools = map[toolKey]series{}
	for key, s := range c.tools {
		if sees(key.workspace) {
			tools[key] = s.clone()
		}
	}
	return c.total.clone(), tools
}

func (s series) clone() series {
	s.outcomes = slices.Clone(s.outcomes)
	return s
}

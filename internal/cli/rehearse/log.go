// Package rehearse derives a configuration from past calls, and tries one
// against them. It runs no tool and writes to no store.
package rehearse

import (
	"cmp"
	"iter"
	"sync/atomic"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// Log is the past of one workspace.
type Log struct {
	Rows        iter.Seq2[*calllog.Row, error] // oldest first
	Tools       []admission.Tool
	KeyNames    map[string]string   // by id
	FormerNames map[string][]string // the same
}

// readAhead reads rows on one core while the caller decides on another.
func readAhead(rows iter.Seq2[*calllog.Row, error]) iter.Seq2[*calllog.Row, error] {
	return func(yield func(*calllog.Row, error) bool) {
		ahead, stop := make(chan *calllog.Row, 1024), atomic.Bool{}
		var failure error // set before ahead is closed
		go func() {
			defer close(ahead)
			for row, err := range rows {
				failure = err
				if err != nil || stop.Load() {
					return
				}
				ahead <- row
			}
		}()
		for row := range ahead { // to the end, so that the reader has finished
			if !stop.Load() && !yield(row, nil) {
				stop.Store(true)
			}
		}
		if failure != nil && !stop.Load() {
			yield(nil, failure)
		}
	}
}

type toolName struct{ server, tool string }

// catalogue holds the tools as their servers describe them.
type catalogue map[toolName]admission.Tool

func (l Log) catalogue() catalogue {
	c := make(catalogue, len(l.Tools))
	for _, t := range l.Tools {
		c[toolName{t.Server, t.Seen.Name}] = t
	}
	return c
}

// effect is the call's effect with no configuration. The row's own may have come
// from one, so it serves only for a tool that was not listed or never pinned.
func (c catalogue) effect(row *calllog.Row) call.Effect {
	if t, pinned := c[toolName{row.Server, row.Tool}]; pinned && row.Effect != "" {
		return t.Effect()
	}
	return cmp.Or(row.Effect, call.Destructive)
}

// effects are all that the call's tool may have had with no configuration.
func (c catalogue) effects(row *calllog.Row) call.EffectSet {
	if t, pinned := c[toolName{row.Server, row.Tool}]; pinned {
		return t.Effects()
	}
	if row.Effect == "" {
		return call.AnyEffect
	}
	return row.Effect.Set()
}

// current reports whether the call was made under the tool's present definition.
func (c catalogue) current(row *calllog.Row) bool {
	t, ended := c[toolName{row.Server, row.Tool}], row.Time.Add(row.Duration)
	return !ended.Before(t.PinnedAt) && !ended.Before(t.ChangedAt)
}

// nameless reports whether the log lacks the name by which rules knew a tool.
func nameless(tool string) bool { return tool == calllog.UnknownTool || redact.Altered([]byte(tool)) }

// caller is whom a limit "per: key" counts.
func caller(row *calllog.Row) string { return cmp.Or(row.KeyID, row.User) }

// ran reports whether the call was forwarded.
func ran(row *calllog.Row) bool { return row.Run > 0 || answered(row) }

// answered reports whether the call ended with the tool's own answer.
func answered(row *calllog.Row) bool {
	return row.OK() || row.Error == call.ToolError || row.Error == call.UpstreamError
}

package guard

import (
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/wait"
)

// A call has no after event if the person declined it, or the agent died.

// EndTurn ends the open calls of a session whose agent has stopped to wait for
// its person. Those of its subagents end only with the session.
func (g *Guard) EndTurn(s *Session, last bool) {
	for _, e := range g.Handover.List() {
		if e.State == handover.Open && e.Session == s.shared {
			if c := g.Handover.Read(e); c != nil && (last || !c.Subagent) {
				g.abandon(e)
			}
		}
	}
}

// EndAbandoned ends the open calls, at least grace old, of agents that are gone,
// and the calls whose takers died.
func (g *Guard) EndAbandoned(grace time.Duration) {
	for _, e := range g.Handover.Abandoned(grace) {
		g.abandon(e)
	}
	g.Handover.Tidy()
}

// KeepEndingAbandoned does so now and then, until Close.
func (g *Guard) KeepEndingAbandoned() {
	g.workers.Go(func() {
		for again := true; again; again = wait.For(g.background, time.Minute) {
			g.EndAbandoned(time.Minute)
		}
	})
}

// abandon records the row that the hook prepared. The tool may have run.
func (g *Guard) abandon(e handover.Entry) {
	state := e.State
	if state == handover.Open {
		state = handover.Taken
	}
	c, _ := g.Handover.Take(e, state)
	if c == nil {
		return
	}
	defer c.Release()
	row := c.Row
	row.Error, row.Warnings = call.Cancelled, append(row.Warnings, call.OutcomeUnconfirmed)
	row.Duration, row.Run = max(c.Admitted.Sub(row.Time), 0)+time.Microsecond, time.Microsecond
	if c.Intended {
		g.Committer.Note(row.Workspace, audit.Event{
			Kind: audit.Result, Call: row.ID, Server: row.Server, Tool: row.Tool, Outcome: audit.Unknown, Error: row.Error,
		})
	}
	g.Recorder.Record(row)
}

// Package hook is the door for a coding agent's own tools. The agent starts a
// process before each call and another after it, and each handles one event.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

// Hook describes the process that a client has started.
type Hook struct {
	Client      Client
	Home        home.Home
	Config      string // as on the command line
	Workspace   string
	In          io.Reader
	Out         io.Writer
	Log         *slog.Logger
	StartChores func(*config.Config) // must not wait for them
	// Wraps reports whether a client's settings start a server through "decklog run". With no name it is asked of all.
	Wraps func(client, project, server string) bool
}

// Run handles one event. A client runs the tool if its hook fails or is late, so
// Run turns every failure into an answer, and returns in time whatever is still
// going on. The process must then exit.
func (h Hook) Run(ctx context.Context) {
	arrived := time.Now()
	read := make(chan *event, 1)
	go func() { read <- readEvent(h.Client, h.In) }()
	var e *event
	select {
	case e = <-read:
	case <-ctx.Done():
		h.refuse(h.Client, "The call was refused: its hook was stopped.")
		return
	case <-time.After(h.Client.patience("") / 2):
		h.refuse(h.Client, "The call was refused: the hook's input did not end.")
		return
	}
	switch {
	case e.phase == unknown, h.Client.repeats(e):
		return
	case e.phase == before && e.tool == "":
		h.refuse(e.client, "The call was refused: "+e.fault.Reason+".")
		return
	}

	registered := h.Client // whose settings may have been loaded by another
	registered.defaultTimeout = e.client.defaultTimeout
	patience := registered.patience(e.project())
	late := time.After(time.Until(arrived.Add(patience - min(patience/5, 5*time.Second))))
	answer, done := make(chan string, 2), make(chan struct{})
	go func() {
		defer close(done)
		if err := h.handle(ctx, e, arrived, arrived.Add(patience-min(patience/3, 15*time.Second)), answer); err != nil {
			h.Log.Error(err.Error())
			answer <- h.unrecorded(e, err)
		}
	}()
	select {
	case <-done:
	case <-late:
	}
	var reason string
	select {
	case reason = <-answer:
	default:
		reason = h.unrecorded(e, errors.New("its store did not answer in time"))
	}
	if reason != "" {
		h.refuse(e.client, reason)
	}
}

func (h Hook) refuse(c Client, reason string) {
	_, _ = h.Out.Write(c.refusal(reason)) // a client that has gone runs no tool
}

// handle sends the answer as soon as it is known, and then stores what is queued.
func (h Hook) handle(ctx context.Context, e *event, arrived, holdUntil time.Time, answer chan<- string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("decklog has a bug: %v", cause)
		}
	}()
	dir, err := home.Open(h.Home.Dir)
	if err != nil {
		return err
	}
	run, err := agent.JoinIn(dir, e.project())
	if err != nil {
		return err
	}
	en, err := h.open(dir, e)
	if err != nil {
		return err
	}
	g := en.Guard
	session := g.SharedSession(e.client.Name, cmp.Or(e.session(), run.ID))
	about := &guard.Hook{
		CallID: e.text("tool_use_id"), Names: e.mcpNames(), Subagent: e.get("agent_id") != nil,
		HoldUntil: holdUntil, Protected: protected(dir, en.config, run.Dir), Warnings: en.warnings,
	}
	effects := cmp.Or(h.consultWrappers(e, g.Handover, about), e.effects())
	c := guard.Call{
		ToolCall: wire.ToolCall{Name: e.tool, Arguments: e.arguments, Fault: e.fault},
		Arrived:  arrived, Session: session, Source: calllog.Hook,
		Caller: guard.Caller{User: call.User(), Client: e.client.Name, Run: run, Scopes: call.AllScopes},
		// An approval holds for one folder.
		Server: g.NewBuiltIn(guard.Upstream{Workspace: h.Workspace, Name: e.client.Name, Origin: e.folder(), Folder: e.folder()}, e.tool, effects),
		Hook:   about,
		Waiting: func(w guard.Wait) {
			if w == guard.ForLong {
				e.held.Store(true)
				en.startChores() // an alert may be how the person hears of the approval
			}
		},
	}
	var reason string
	switch {
	case e.phase == before:
		reason = g.Before(ctx, c)
	case e.phase >= turnEnd:
		g.EndTurn(session, e.phase == sessionEnd)
	case e.tool != "":
		g.After(ctx, c, e.outcome())
	}
	answer <- reason
	if err := en.Close(); err != nil {
		h.Log.Error(err.Error())
	}
	if e.phase != before || reason != "" {
		en.startChores()
	}
	return nil
}

func protected(h home.Home, cfg *config.Config, project string) *guard.Protected {
	if cfg.Unprotected {
		return nil
	}
	p := new(guard.Protected)
	self, _ := os.Executable()
	file, _ := filepath.Abs(cfg.Path)
	p.Paths = []string{self, file, cfg.JSONL, h.KeyPath(cfg.KeyFile), h.Config(), h.Database(), h.Journals(), h.Hooks()}
	if !meaning.Within(project, h.Dir) { // or the agent could do no work
		p.Paths = append(p.Paths, h.Dir)
	}
	if !cfg.OnPostgreSQL() {
		p.Paths = append(p.Paths, cfg.Store)
	}
	for _, c := range Clients() {
		for _, name := range slices.Concat(c.hookFiles, c.settings) {
			p.Paths = append(p.Paths, userPath(name))
			if inProject(name) {
				p.Settings = append(p.Settings, name)
			}
		}
	}
	p.Paths = slices.DeleteFunc(p.Paths, func(path string) bool { return path == "" })
	return p
}

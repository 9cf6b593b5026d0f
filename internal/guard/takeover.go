package guard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// An MCP call can pass a hook and then a wrapper or a gateway. A hook leaves to
// a wrapper the tools that it has announced. Any other it guards itself, and then
// the next door goes on from where the hook stopped.

// announce tells a client's hooks that we guard the server that it calls by a name.
func (s *Server) announce(client agent.Process, name string, list *toolList) {
	if list == nil || s.guard.Handover == nil {
		return
	}
	w := handover.Wrapper{Client: client, Server: s.Name(), Gateway: !s.Wrapped, Tools: map[string]call.EffectSet{}}
	for name, t := range list.tools {
		w.Tools[name] = t.Effects()
	}
	s.guard.Handover.Announce(name, w)
}

// inherit finds what a hook did for the call, and returns the id of its row.
// That is the hook's, if the trail already knows the call by it.
func (g *Guard) inherit(c *Call) (id string) {
	if (c.Caller.Run != nil || c.Header != nil && c.Source != calllog.REST) && c.Hook == nil && c.Method == "" && g.Handover != nil {
		c.prior = g.claim(c)
	}
	if p := c.prior; p != nil && (p.Intended || c.Hook != nil) {
		c.Arrived = p.Row.Time
		return p.Row.ID
	}
	return call.NewID(c.Arrived)
}

// claim takes the call from the hook that it has just passed, if any.
func (g *Guard) claim(c *Call) *handover.Call {
	entries := slices.DeleteFunc(g.Handover.List(), func(e handover.Entry) bool { return e.State != handover.Open })
	if len(entries) == 0 {
		return nil
	}
	id, input := handover.Digest(c.Meta.HookCallID()), handover.Digest(string(g.Keys.Input(c.Arguments)))
	for _, e := range entries {
		if id != "" && e.Call != id || id == "" && e.Input != input {
			continue
		}
		prior := g.Handover.Read(e)
		if prior == nil || len(prior.Names) == 0 {
			continue
		}
		names := slices.DeleteFunc(slices.Clone(prior.Names), func(n policy.Name) bool { return handover.Plain(n.Tool) != handover.Plain(redact.Label(c.Name)) })
		same := e.Input == input && prior.Row.Workspace == c.Server.Workspace
		ours, state := false, handover.Taken
		if run := c.Caller.Run; run != nil {
			ourRun := prior.Agent == agent.Client() || prior.Row.RunID == run.ID
			ours = ourRun && len(names) > 0 || id != "" && (ourRun || e.Input == input)
		} else { // anybody may be calling, so all must agree
			ours, state = same && e.Call == id && slices.ContainsFunc(names, func(n policy.Name) bool { return id != "" || n.Server == c.Server.Name() }), handover.Relayed
		}
		// An intent needs its outcome in the same trail.
		if !ours || prior.Intended && prior.Row.Workspace != c.Server.Workspace {
			continue
		}
		if prior, _ = g.Handover.Take(e, state); prior == nil {
			continue
		}
		if len(names) > 0 && names[0].Server != "" && !prior.Known {
			c.Server.mu.Lock()
			list := c.Server.list
			c.Server.mu.Unlock()
			c.Server.announce(prior.Agent, names[0].Server, list)
		}
		if !same { // what the hook granted was for another call
			prior.Approved, prior.Charged = "", nil
		}
		return prior
	}
	return nil
}

// takeUp carries on from what a hook did for the call.
func (f *Flight) takeUp() {
	if f.Hook != nil {
		f.warn(f.Hook.Warnings...)
	}
	p := f.prior
	if p == nil {
		return
	}
	f.intended, f.row.RunID, f.row.Rule = p.Intended, p.Row.RunID, p.Row.Rule
	f.warn(p.Row.Warnings...)
	for _, record := range p.Row.Records {
		if strings.HasPrefix(record, "approval:") {
			f.addRecord(record)
		}
	}
}

// recordTaken writes the row of a call that a hook handed over. If we die before
// its release, another process writes the hook's row, which must not make two.
func (f *Flight) recordTaken() {
	if f.row.ID != f.prior.Row.ID {
		f.prior.Release()
	}
	f.guard.Recorder.Record(f.row)
	f.prior.Release()
}

// approvedAtHook reports whether the approval that the call needs has been given and spent.
func (f *Flight) approvedAtHook() bool {
	return f.prior != nil && f.prior.Approved != "" && f.prior.Approved == f.approvalTerms()
}

func (f *Flight) approvalTerms() string {
	if a := f.decision.Approval; a != nil {
		return a.Rule + a.Quorum.String()
	}
	return f.row.Rule
}

// sharedSession names the session if its calls pass through many processes, and is otherwise empty.
func (f *Flight) sharedSession() string {
	if f.prior != nil {
		return f.prior.Session
	}
	return f.Session.shared
}

// identifyAtServer applies what the configuration says of a hook's MCP tool by its server's names.
func (f *Flight) identifyAtServer() {
	if f.Hook == nil {
		return
	}
	for _, n := range f.Hook.Names {
		other := f.settings.Policy.Tool(n.Server, n.Tool)
		f.facts.Withhold(other)
		f.facts.Effect, f.alias = cmp.Or(f.facts.Effect, other.Effect), cmp.Or(f.alias, n.Server)
	}
}

// chargedAtHook is false of a key's limit, since a hook counts for the OS user.
func (f *Flight) chargedAtHook(l policy.Limit) bool {
	return f.prior != nil && slices.Contains(f.prior.Charged, l.ID) && (l.Per != policy.PerKey || f.Caller.identity() == f.prior.Row.User)
}

// pausedAtServer looks under each name that a hook's MCP server may have. If the
// store does not answer, the intent fails too.
func (f *Flight) pausedAtServer(ctx context.Context) *refusal {
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	if f.effect().Changes() && slices.ContainsFunc(f.Hook.Names, func(n policy.Name) bool {
		stopped, _ := f.guard.Store.Paused(ctx, f.row.Workspace, n.Server)
		return stopped
	}) {
		return paused()
	}
	return nil
}

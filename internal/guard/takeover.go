package guard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/redact"
)

// An MCP call can pass a hook and then a wrapper. A hook leaves to the wrapper
// the tools that it has announced. Any other it guards itself, and then the
// wrapper goes on from where the hook stopped.

// announce tells the client's hooks that we guard this server's tools, under name.
func (s *Server) announce(name string, list *toolList) {
	if list != nil && s.guard.Handover != nil {
		s.guard.Handover.Announce(name, slices.Collect(maps.Keys(list.tools)))
	}
}

// inherit finds what a hook did for the call, and returns the id of its row.
// That is the hook's, if the trail already knows the call by it.
func (g *Guard) inherit(c *Call) (id string) {
	if c.Caller.Run != nil && c.Hook == nil && c.Method == "" && g.Handover != nil {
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
		named := slices.IndexFunc(prior.Names, func(n policy.Name) bool { return handover.Plain(n.Tool) == handover.Plain(redact.Label(c.Name)) })
		ourRun := prior.Agent == agent.Client() || prior.Row.RunID == c.Caller.Run.ID
		ours := ourRun && named >= 0 || id != "" && (ourRun || e.Input == input)
		if !ours || !g.Handover.Move(e, handover.Taken) {
			continue
		}
		if named >= 0 && prior.Names[named].Server != "" && !g.Handover.Wrapped(prior.Names[named]) {
			c.Server.mu.Lock()
			list := c.Server.list
			c.Server.mu.Unlock()
			c.Server.announce(prior.Names[named].Server, list) // the client's name for it is not ours
		}
		if e.Input != input || prior.Row.Workspace != c.Server.Workspace { // what the hook granted was for another call
			prior.Approved, prior.Charged = "", nil
			prior.Intended = prior.Intended && prior.Row.Workspace == c.Server.Workspace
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

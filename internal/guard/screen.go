package guard

import (
	"context"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// Lists and notifications are not calls, but must not tell a caller of what it
// could not ask for. Here a Call says only who that is.

// Show returns the response to a request that is not a call, as its caller may see it.
func (g *Guard) Show(c Call, method string, response wire.Frame) wire.Frame {
	only := func(member string, items ...[]byte) wire.Frame {
		return response.With("result", wire.Set(response.Result, member, wire.Batch(items)))
	}
	switch {
	case response.Result == nil:
	case method == wire.MethodList:
		return c.showTools(response)
	case method == wire.MethodListResources && !c.mayRead(wire.MethodRead):
		return only("resources")
	case method == wire.MethodListTemplates && !c.mayRead(wire.MethodRead):
		return only("resourceTemplates")
	case method == wire.MethodListPrompts && !c.mayRead(wire.MethodPrompt):
		return only("prompts")
	case method == wire.MethodListTasks:
		return only("tasks", g.ownTasks(c, wire.Get(response.Result, "tasks"))...)
	}
	return response
}

func (c *Call) mayRead(method string) bool {
	return (c.Caller.Scopes & c.roleScopes("", method)).Has(call.ScopeRead) && offers(c.Profile, c.Server.Name(), method)
}

func (g *Guard) ownTasks(c Call, listed []byte) (own [][]byte) {
	ctx, cancel := context.WithTimeout(g.background, taskWait)
	defer cancel()
	c.Method, c.Name = wire.MethodListTasks, wire.MethodListTasks
	for item := range wire.Items(listed) {
		t, _ := g.findTask(ctx, &c, wire.TaskID(item)) // without the store, what is in memory must do
		if shown := g.showTask(c, t, item); shown != nil {
			own = append(own, shown)
		}
	}
	return own
}

// Mask returns the strongest masking that the rules ask of the call.
func (f *Flight) Mask() redact.Level { return f.decision.Mask }

// asides are the ways in which a tool's output reaches the agent beside its result, and the member that holds it.
var asides = map[string]string{wire.MethodProgress: "message", wire.MethodLog: "data", wire.MethodSample: "messages"}

// MaskAside masks a server's progress, log or request for sampling as a result is masked.
func MaskAside(f wire.Frame, level redact.Level) wire.Frame {
	member := asides[f.Method]
	if member == "" || level == redact.Nothing {
		return f
	}
	said := wire.Get(f.Params, member)
	if said == nil {
		return f
	}
	// Only that member, since the others hold tokens and ids that must come through.
	masked := wire.Get(redact.Mask(wire.Set(nil, member, said), level), member)
	if masked == nil { // it could not be read
		return wire.Frame{}
	}
	return f.With("params", wire.Set(f.Params, member, masked))
}

// Screens reports whether a server's message must go through Screen.
func Screens(f wire.Frame) bool {
	return !f.IsRequest() && (f.Method == wire.MethodResourceUpdated || wire.AboutTask(f.Method))
}

// Screen returns a notification as a caller may see it, or the zero Frame. If it is
// the first to tell how a task ended, whoever's that is, it leaves a row.
func (g *Guard) Screen(c Call, f wire.Frame) wire.Frame {
	if f.Method == wire.MethodResourceUpdated {
		if c.mayRead(wire.MethodRead) || c.mayRead(wire.MethodSubscribe) {
			return f
		}
		return wire.Frame{}
	}
	id := wire.TaskID(f.Params)
	c.Method, c.Name, c.Arguments = f.Method, f.Method, wire.Set(nil, "taskId", wire.Quote(id))
	t, _ := g.tasks.Find(g.taskKeys(&c, id).near)
	// Another session's task of the same id may be another task.
	if t == nil && c.Server.Shared != "" {
		ctx, cancel := context.WithTimeout(g.background, taskWait)
		defer cancel()
		t, _ = g.findTask(ctx, &c, id)
	}
	if t == nil {
		return wire.Frame{}
	}
	g.noteTaskNotification(c, t, f.Params)
	if params := g.showTask(c, t, f.Params); params != nil {
		return f.With("params", params)
	}
	return wire.Frame{}
}

package guard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/guard/schema"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// Flight is a call on its way from arrival to its row. One goroutine at a time
// may use it.
type Flight struct {
	Call
	// Status and ResultBytes are for a front door to set before the flight ends:
	// the HTTP status, and the size of an answer that is not the guard's Response.
	Status      int
	ResultBytes int64
	Clock       Clock // any goroutine may use this

	span     Span
	guard    *Guard
	settings *Settings
	row      *calllog.Row
	root     *root // the client's, if this server has been told it

	tool     *tool // nil unless the server lists it
	task     *task // nil unless the call is about one
	facts    policy.Facts
	alias    string         // another name of the server's, which only restricts
	effects  call.EffectSet // all that the tool may have
	pinnedAs audit.Digest   // the hash of its pin, if it has not changed
	declared bool           // destructive by the configuration or an explicit hint
	decision policy.Decision
	refusal  *refusal

	wrapper  string             // proposeTool or applyTool, if the call came as one of them
	proposal *approval.Approval // what the wrapper opened or named

	input     audit.Digest
	heldUntil time.Time          // when the wait for a person ends
	heldFor   string             // the id of the approval that it has waited for
	question  []byte             // the result by which a modern client is asked for it
	approval  string             // the id of the approval to spend
	counted   time.Time          // when session limits were charged; zero if they were not
	charges   []admission.Charge // to budgets
	intended  bool               // the audit trail has an intent, and is owed an outcome
	forwarded time.Time
}

// Admit takes a call along the path up to the point where it would run. Unless
// the flight is Refused, its intent is on disk and it may be forwarded. Ending
// ctx cancels the call.
func (g *Guard) Admit(ctx context.Context, c Call) *Flight {
	f := g.begin(c)
	for _, step := range [...]func(*Flight, context.Context) *refusal{
		(*Flight).scoped,
		(*Flight).wellFormed,
		(*Flight).unwrapped,
		(*Flight).known,
		(*Flight).allowed,
		(*Flight).valid,
		(*Flight).keepsMaskedValues,
		(*Flight).withinLimits,
		(*Flight).approved,
		(*Flight).recordable,
		(*Flight).committed,
	} {
		if f.refusal = f.withRuleName(f.try(ctx, step)); f.refusal != nil {
			break
		}
	}
	return f
}

// TurnAway ends a call that would pass a limit of the relay's.
func (g *Guard) TurnAway(c Call, limit string) Answer {
	f := g.begin(c)
	f.identify(c.Server.cached(f.Name))
	return f.refuse(overloaded(limit))
}

func (g *Guard) begin(c Call) *Flight {
	if c.Meta.Revision != "" {
		c.Revision, c.LogLevel = c.Meta.Revision, c.Meta.LogLevel
	}
	if c.Meta.Client != "" {
		c.Caller.Client = redact.Label(c.Meta.Client)
	}
	if name, ok := c.Server.Aliases[c.Name]; ok && c.Method == "" {
		c.Name = name
	}
	id := g.inherit(&c)
	f := &Flight{Call: c, guard: g, settings: g.Settings(), row: &calllog.Row{
		ID: id, Time: c.Arrived, Source: cmp.Or(c.Source, calllog.MCP), Tool: calllog.UnknownTool,
		Workspace: c.Server.Workspace, Profile: c.Profile.Name, Session: c.Session.id,
		KeyID: c.Caller.KeyID, User: c.Caller.User, Client: c.Caller.Client,
		TraceID: traceID(&c, id),
	}}
	f.place()
	f.takeUp()
	if g.Observer != nil {
		f.span = g.Observer.Begin(&f.Call, f.row)
	}
	return f
}

func (f *Flight) try(ctx context.Context, step func(*Flight, context.Context) *refusal) *refusal {
	// Even a cancelled call is looked up, so that its row names the tool.
	if ctx.Err() != nil && f.row.Server != "" {
		return interrupted(ctx)
	}
	return step(f, ctx)
}

func (f *Flight) wellFormed(ctx context.Context) *refusal {
	if f.Fault == nil {
		return nil
	}
	if f.Name != "" && f.Method == "" {
		f.identify(f.Server.current(ctx, f.Meta).find(f.Name))
	}
	return malformed(f.Fault)
}

func (f *Flight) known(ctx context.Context) *refusal {
	if f.Method != "" {
		return f.knownMethod(ctx)
	}
	list := f.Server.current(ctx, f.Meta)
	if list == nil && ctx.Err() == nil {
		if err := f.Server.lastFailure(); errors.Is(err, ErrUnreached) {
			f.identify(nil)
			return failure(err, false, 0)
		}
	}
	if list.find(f.Name) == nil {
		list = f.Server.since(ctx, f.Meta, f.Arrived)
	}
	f.identify(list.find(f.Name))
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx)
	case excludes(f.Profile, f.row.Server, f.Name):
		return unknownTool()
	case f.tool != nil:
	case list == nil || !list.complete:
		f.warn(call.ToolListMissing)
	case f.settings.Config.ForwardUnknownTools:
		f.warn(call.UnknownTool)
	default:
		return unknownTool()
	}
	return f.unchanged(ctx, list)
}

// identify settles what the tool is. t is nil if the server does not list it.
func (f *Flight) identify(t *tool) {
	f.tool, f.pinnedAs = t, ""
	f.row.Server, f.alias = f.Server.names()
	f.facts = f.factsUnder(f.row.Server)
	f.identifyAtServer()
	f.effects, f.declared = f.facts.Effect.Set(), f.facts.Effect == call.Destructive
	switch {
	case f.facts.Effect != "":
	case f.Method != "":
		f.effects = call.Read.Set()
	case t != nil:
		f.effects, f.declared = t.Effects(), t.Declared
	}
	if f.alias != "" {
		other := f.factsUnder(f.alias)
		f.facts.Withhold(other)
		if other.Effect != "" {
			f.effects, f.declared = f.effects|other.Effect.Set(), f.declared || other.Effect == call.Destructive
		}
	}
	switch {
	case f.Method != "":
		f.tool, f.row.Method = nil, redact.Label(f.Method)
		f.row.Tool, f.row.Effect = f.row.Method, f.effects.Heaviest()
	case t != nil:
		f.row.Tool, f.row.Effect = t.Name, f.effects.Heaviest()
	default:
		f.row.Tool, f.row.Effect = calllog.UnknownTool, ""
	}
}

func (f *Flight) factsUnder(server string) policy.Facts {
	if f.Method != "" {
		return f.settings.Policy.Method(server, f.Method)
	}
	return f.settings.Policy.Tool(server, f.Name)
}

// effect is what the records and a pause take the call for: the worst, if nobody
// knows. Only a read whose pin is out of reach is lighter than its effects.
func (f *Flight) effect() call.Effect { return cmp.Or(f.row.Effect, f.effects.Heaviest()) }

// Scope is the scopes that the call needs.
func (f *Flight) Scope() call.Scopes {
	if f.Server.Own {
		return call.ScopeLogs
	}
	return f.effects.Scopes()
}

func (f *Flight) allowed(ctx context.Context) *refusal {
	if f.Caller.Unidentified {
		return unidentified()
	}
	if !f.WithinRoles() {
		return outsideRoles()
	}
	if scope := f.Scope(); !f.Caller.Scopes.Has(scope) {
		return forbidden(scope &^ f.Caller.Scopes)
	}
	if (f.Caller.ReadOnly || f.Profile.ReadOnly) && f.effects.Changes() {
		return readOnly(f.effects.Heaviest())
	}
	memory := f.memory(ctx)
	if r := f.examine(ctx, func() {
		c := policy.Call{
			Kind: policy.KindOf(f.Method), Server: f.row.Server, Alias: f.alias, Tool: f.Name, Effect: f.effects.Heaviest(), Effects: f.effects, Declared: f.declared,
			Key: f.Caller.identity(), KeyName: f.Caller.KeyName, FormerNames: f.Caller.FormerNames, Roles: f.Caller.Roles,
			User: f.Caller.User, Arguments: f.Object(), Project: f.projectFolder(), Client: f.Caller.Client, Base: f.base(),
			OpenWorld: f.tool != nil && f.tool.openWorld, Memory: memory,
		}
		f.decision = f.settings.Policy.Decide(c)
		if f.Hook != nil {
			f.settings.Policy.AlsoAs(&f.decision, c, f.Hook.Names)
		}
		if f.task != nil {
			f.inherit(c)
		}
	}); r != nil {
		return r
	}
	f.warn(f.decision.Warnings...)
	if memory != nil && memory.err != nil && (f.decision.Deny != nil || f.needsPerson()) {
		return f.unavailable(ctx, memory.err)
	}
	if f.decision.Deny != nil {
		return denied(f.decision.Deny)
	}
	if f.wrapper != "" || f.Profile.Propose && f.effects.Changes() && f.task == nil {
		f.requirePerson()
	}
	return nil
}

func (f *Flight) valid(ctx context.Context) *refusal {
	var problems []schema.Problem
	check := func() { problems = f.checkArguments() }
	if r := f.examine(ctx, check); r != nil || problems == nil {
		return r
	}
	mode := f.settings.Config.InvalidArguments
	if mode == config.InvalidWarn {
		f.warn(call.InvalidArguments)
		return nil
	}
	// The schema may have changed with no word from the server.
	if f.Server.since(ctx, f.Meta, f.Arrived).find(f.Name) != f.tool {
		if r := f.reconsider(ctx); r != nil {
			return r
		}
		if r := f.examine(ctx, check); r != nil || problems == nil {
			return r
		}
	}
	return invalidArguments(problems,
		mode == config.InvalidProtocolError || mode == config.InvalidAuto && f.Revision.BadArgumentsAreProtocolErrors())
}

// reconsider decides again what was decided under an older list or older rules.
func (f *Flight) reconsider(ctx context.Context) *refusal {
	f.settings = f.guard.Settings()
	if r := f.known(ctx); r != nil {
		return r
	}
	return f.allowed(ctx)
}

// examine runs a check of the arguments under the semaphore for large JSON.
func (f *Flight) examine(ctx context.Context, check func()) *refusal {
	release, err := f.guard.acquire(ctx, argumentChecks, f.Caller, f.Object())
	if err != nil {
		return interrupted(ctx)
	}
	defer release()
	check()
	return nil
}

func (f *Flight) checkArguments() []schema.Problem {
	if !f.ArgumentsAreObject() {
		return []schema.Problem{{Expected: "an object"}}
	}
	if f.tool == nil || f.tool.input == nil {
		return nil
	}
	s, err := f.tool.input()
	if err != nil {
		f.warn(call.SchemaUnusable)
	}
	if s == nil {
		return nil
	}
	return s.Check(f.Object())
}

func (f *Flight) waiting(w Wait) {
	if f.Waiting != nil {
		f.Waiting(w)
	}
}

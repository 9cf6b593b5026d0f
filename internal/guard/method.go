package guard

import (
	"context"
	"slices"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// A call of another method than tools/call takes the same path, as a read whose
// tool is the method. It has no definition, and so no pin or schema.

// knownMethod is the step known for such a call.
func (f *Flight) knownMethod(ctx context.Context) *refusal {
	f.Server.awaitName(ctx, f.Meta)
	f.identify(nil)
	if f.Method == wire.MethodPrompt { // among the arguments, "name" would be taken for a person's
		f.addRecord(redact.Record("prompt", wire.String(wire.Get(f.Arguments, "name"))))
	}
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx)
	case wire.AboutTask(f.Method):
		return f.knownTask(ctx)
	case !offers(f.Profile, f.row.Server, f.Method):
		return notOffered()
	// A profile that names one of the server's tools means that tool.
	case len(f.Profile.Tools) > 0 && f.Server.current(ctx, f.Meta).find(f.Method) != nil:
		return notOffered()
	}
	return nil
}

// awaitName learns what to call a server that has no name from the operator. With no
// handshake only its tool list may say.
func (s *Server) awaitName(ctx context.Context, meta wire.Meta) {
	if s.Upstream.Name != "" {
		return
	}
	s.naming.mu.Lock()
	declared := s.naming.declared
	s.naming.mu.Unlock()
	if declared == "" && meta.Revision.Modern() {
		s.current(ctx, meta)
	}
	ctx, cancel := context.WithTimeout(ctx, readPinWait)
	defer cancel()
	_ = s.settleName(ctx) // without the store, its copy of the name must do
}

// offers reports whether a profile lets a method be called. One that lists tools must spell it out.
func offers(p config.Profile, server, method string) bool {
	return len(p.Tools) == 0 || slices.ContainsFunc(p.Tools, func(g config.ToolGlob) bool { return g.NamesMethod(server, method) })
}

// Changes reports whether the configuration says that a method changes things.
func (s *Server) Changes(method string) bool {
	name, alias := s.names()
	rules := s.guard.Settings().Policy
	changes := func(server string) bool {
		effect := rules.Method(server, method).Effect
		return effect != "" && effect.Changes()
	}
	return changes(name) || alias != "" && changes(alias)
}

// yieldsToolResult reports whether the call's result is a tool's, with its content and isError.
func (f *Flight) yieldsToolResult() bool { return f.Method == "" || f.Method == wire.MethodTaskResult }

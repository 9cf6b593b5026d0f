package fair

import "context"

// Caller is whose share a thing counts against. With no ID it is everyone at
// once, as under "auth: none". With no Workspace it belongs to no group.
type Caller struct{ Workspace, ID string }

type callerKey struct{}

// With marks the work under ctx as done for a caller.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// From returns the caller that With has named. Work without one is decklog's own.
func From(ctx context.Context) (c Caller, ok bool) {
	c, ok = ctx.Value(callerKey{}).(Caller)
	return c, ok
}

package decklog

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/wire"
)

// Effect is the heaviest thing that a call can do. Any value but these four,
// the zero value included, counts as [Destructive].
type Effect string

// The effects. All but Read are changes, which enter the audit trail before they run.
const (
	Read        Effect = "read"
	Write       Effect = "write"       // changes the server's own data, and destroys none
	Send        Effect = "send"        // reaches the world outside
	Destructive Effect = "destructive" // deletes or overwrites
)

// Call describes what [Guard.Do] is asked to run.
type Call struct {
	// Tool is the name in rows and rules, such as "delete_order". Keep ids out of it.
	Tool string

	// Effect holds unless the configuration gives the tool another.
	Effect Effect

	// Arguments are a JSON object, or nil. Rules read them, and an approval covers
	// exactly these, so they should hold all that the function acts on.
	Arguments json.RawMessage

	// Header is the HTTP request's, if there is one. It goes to Options.Identify,
	// and may name a trace. It is not stored.
	Header http.Header
}

// Do runs fn if the rules allow the call, and writes one row with the source
// "rest". It returns fn's result, which is JSON or nil, masked if a rule says so.
// Every error is an [*Error]. The row survives a crash once Do has returned.
//
// fn runs on a goroutine of its own, and a panic in it becomes an error. Do returns
// at the timeout even if fn does not, so fn should hand back what it has to say
// and never touch an [http.ResponseWriter].
func (g *Guard) Do(ctx context.Context, c Call, fn func(context.Context) (json.RawMessage, error)) (json.RawMessage, error) {
	var cause error
	params := inproc.Params{Name: c.Tool, Arguments: c.Arguments}
	o := g.host().Do(ctx, c.Header, params, call.Effect(c.Effect), func(ctx context.Context) wire.Frame {
		var result json.RawMessage
		result, cause = fn(ctx)
		switch {
		case cause != nil:
			return wire.ToolError(inproc.AnyID, "", cause.Error())
		case len(result) == 0:
			return wire.Result(inproc.AnyID, []byte(`{"content":[]}`))
		case !json.Valid(result):
			return wire.Frame{}
		}
		return wire.Result(inproc.AnyID, slices.Concat([]byte(`{"content":[],"structuredContent":`), result, []byte("}")))
	})
	switch {
	case o.Code == "":
		return wire.ParseToolResult(o.Response.Result).Structured, nil
	case o.Returned:
		return nil, newError(o, cause)
	case o.Code == call.Timeout:
		return nil, newError(o, context.DeadlineExceeded)
	}
	return nil, newError(o, ctx.Err())
}

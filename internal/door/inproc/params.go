package inproc

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/decklog/decklog/internal/wire"
)

// Params are those of a call that an SDK has taken apart.
type Params struct {
	Method       string  // empty for a tools/call; for any other, Arguments are all its params
	ID           wire.ID // nil if the SDK hides it
	Name         string
	Arguments    []byte
	Meta         map[string]any // as both SDKs hold it
	RequestState string
	Input        []byte      // the inputResponses, if there are any
	Fault        *wire.Fault // what was wrong with the frame, if the SDK shows it
}

// MethodParams returns those of a call other than a tools/call, from the SDK's own type for them.
func MethodParams(method string, params any) Params {
	raw, err := json.Marshal(params)
	if err != nil {
		return Params{Method: method, Fault: &wire.Fault{Code: wire.CodeInvalidParams, Reason: "the params are not JSON"}}
	}
	return Params{Method: method, Arguments: raw}
}

// Responses returns an SDK's inputResponses as Params.Input.
func Responses[M ~map[string]V, V any](responses M) []byte {
	if responses == nil {
		return nil
	}
	raw, _ := json.Marshal(responses) // they came as JSON
	return raw
}

// ShowsForms is wire.ShowsForms for an SDK's own type of a client's capabilities.
func ShowsForms(capabilities any) bool {
	raw, err := json.Marshal(capabilities)
	return err == nil && wire.ShowsForms(raw)
}

// Elicit asks a client through an SDK's own types.
func Elicit[P, R any](params []byte, ask func(P) (R, error)) ([]byte, error) {
	var p P
	if err := json.Unmarshal(params, &p); err != nil {
		return nil, err
	}
	result, err := ask(p)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// AnyID stands in where no client will see the id.
var AnyID = wire.ID("0")

// parse puts the arguments back in a frame, so that they meet the same checks
// as those that come over a wire.
func (p Params) parse() wire.ToolCall {
	if p.Method != "" {
		c := wire.ParseCall(wire.Frame{ID: AnyID, Method: p.Method, Params: p.Arguments}, p.Fault)
		c.Meta = wire.Meta{}
		return c
	}
	arguments := bytes.TrimSpace(p.Arguments)
	member := []byte(`,"arguments":`)
	if len(arguments) == 0 {
		member = nil
	}
	var c wire.ToolCall
	if len(arguments) > wire.MaxFrame {
		c.Fault = wire.Oversize()
	} else {
		c = wire.ParseCall(wire.ParseClient(slices.Concat(
			[]byte(`{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{"name":`), wire.Quote(p.Name), member, arguments, []byte("}}"))))
	}
	switch {
	case p.Fault != nil:
		c.Fault = p.Fault
	case c.Fault == nil && len(c.Arguments) != len(arguments):
		c.Fault = &wire.Fault{Code: wire.CodeParseError, Reason: "the arguments are not one JSON value"}
	}
	c.ID = p.ID
	if c.ID == nil {
		c.ID = AnyID
	}
	c.Name, c.Meta = p.Name, wire.Meta{}
	c.RequestState, c.HasInput, c.InputResponses = p.RequestState, p.Input != nil, p.Input
	return c
}

// meta is wire.ParseMeta for a _meta that an SDK has decoded. Encoding it again
// would cost a tenth of all that the guard adds to a call.
func (p Params) meta() (m wire.Meta) {
	const prefix = "io.modelcontextprotocol/"
	revision, _ := p.Meta[prefix+"protocolVersion"].(string)
	level, _ := p.Meta[prefix+"logLevel"].(string)
	client, _ := p.Meta[prefix+"clientInfo"].(map[string]any)
	m.Revision, m.LogLevel = wire.Revision(revision), wire.ParseLevel(level)
	m.Client, _ = client["name"].(string)
	m.Traceparent, _ = p.Meta["traceparent"].(string)
	return m
}

// Result returns the response that carries a result, or the zero Frame if the
// result could not be encoded.
func Result(result []byte, err error) wire.Frame {
	if err != nil {
		return wire.Frame{}
	}
	return wire.Result(AnyID, result)
}

// Failure returns an error response. data may be nil.
func Failure(code int, message string, data []byte) wire.Frame {
	f := wire.Error(AnyID, code, message)
	if len(data) == 0 {
		return f
	}
	return f.With("error", wire.Set(f.Error, "data", data))
}

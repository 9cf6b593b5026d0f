package mcpgo

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/decklog/decklog/internal/door/inproc"
	"github.com/decklog/decklog/internal/wire"
)

// encode returns the response that the SDK would make of what a handler returned.
func encode[R any](result *R, err error) wire.Frame {
	switch {
	case err != nil:
		details := mcp.JSONRPCErrorDetails{Code: mcp.INTERNAL_ERROR, Message: err.Error()}
		if provider := exposed(err); provider != nil {
			details = provider.JSONRPCError().Error
		}
		return encodeError(details)
	case result == nil:
		return wire.Frame{}
	}
	if r, ok := any(result).(json.Marshaler); ok { // which spares a second pass
		return inproc.Result(r.MarshalJSON())
	}
	return inproc.Result(json.Marshal(result))
}

func encodeError(details mcp.JSONRPCErrorDetails) wire.Frame {
	var data []byte
	if details.Data != nil {
		data, _ = json.Marshal(details.Data) // the error stands without it
	}
	return inproc.Failure(details.Code, details.Message, data)
}

// exposed returns the error that a handler gave to server.NewHandlerError. The
// code and data of any other must not reach the client. Only the wrapper's type
// tells them apart, and the SDK does not export it.
func exposed(err error) server.JSONRPCErrorProvider {
	wrapper := reflect.New(reflect.TypeOf(server.NewHandlerError(new(rpcError))))
	if !errors.As(err, wrapper.Interface()) {
		return nil
	}
	provider, _ := errors.AsType[server.JSONRPCErrorProvider](wrapper.Elem().Interface().(error))
	return provider
}

// decode turns the guard's response into what a tool's handler returns. cause is the
// handler's own error, which stays in the chain for hooks to find.
func decode(response wire.Frame, cause error) (*mcp.CallToolResult, error) {
	if response.Result == nil {
		return nil, decodeError(response, cause)
	}
	result := new(mcp.CallToolResult)
	if err := result.UnmarshalJSON(response.Result); err != nil {
		return nil, err
	}
	return result, nil
}

func decodeError(response wire.Frame, cause error) error {
	if response.Raw == nil {
		return context.Canceled
	}
	failure := &rpcError{cause: cause}
	if err := json.Unmarshal(response.Error, &failure.details); err != nil {
		return err
	}
	if data := wire.Get(response.Error, "data"); data != nil {
		failure.details.Data = json.RawMessage(data) // numbers stay exact
	}
	return server.NewHandlerError(failure)
}

type rpcError struct {
	details mcp.JSONRPCErrorDetails
	cause   error
}

func (e *rpcError) Error() string                  { return e.details.Message }
func (e *rpcError) Unwrap() error                  { return e.cause }
func (e *rpcError) JSONRPCError() mcp.JSONRPCError { return mcp.JSONRPCError{Error: e.details} }

package wire

import (
	"bytes"
	"fmt"
	"slices"
)

// JSON-RPC error codes.
const (
	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeInternalError  = -32603
)

// Request returns a request frame.
func Request(id ID, method string, params []byte) Frame {
	return Split(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, []byte(id), Quote(method), params))
}

// Notification returns a notification frame.
func Notification(method string, params []byte) Frame {
	return Split(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s,"params":%s}`, Quote(method), params))
}

// Result returns the response that carries a result.
func Result(id ID, result []byte) Frame { return response(id, `,"result":`, result) }

// Error returns an error response. An id that is not valid becomes null.
func Error(id ID, code int, message string) Frame {
	return response(id, `,"error":`, fmt.Appendf(nil, `{"code":%d,"message":%s}`, code, Quote(message)))
}

// Refusal returns the error for a message that is not passed on.
func Refusal(id ID, fault *Fault) Frame {
	return Error(id, fault.Code, "decklog refused the message: "+fault.Reason)
}

func response(id ID, member string, value []byte) Frame {
	return Split(slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id.orNull(), []byte(member), value, []byte("}")))
}

// ToolError returns a result with isError and one block of text.
func ToolError(id ID, revision Revision, text string) Frame {
	return Result(id, Complete(revision, fmt.Appendf(nil, `{"content":[%s],"isError":true}`, textBlock(text))))
}

// StructuredResult returns a tool's result with one block of text and the same in JSON.
func StructuredResult(revision Revision, text string, structured []byte) []byte {
	return Complete(revision, fmt.Appendf(nil, `{"content":[%s],"structuredContent":%s}`, textBlock(text), structured))
}

// Complete marks a result as finished, as the modern era requires.
func Complete(revision Revision, result []byte) []byte {
	if revision.Modern() {
		return Set(result, "resultType", Quote(resultComplete))
	}
	return result
}

func textBlock(text string) []byte {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, Quote(text))
}

// Cancellation tells a server to stop work on a request.
func Cancellation(id ID, reason string) Frame {
	return Notification(MethodCancelled, fmt.Appendf(nil, `{"requestId":%s,"reason":%s}`, []byte(id), Quote(reason)))
}

// Batch joins messages into one array.
func Batch(messages [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(messages, []byte(",")), []byte("]"))
}

// Rebatch is Batch, but keeps the frame's own bytes if it holds just these messages.
func (f Frame) Rebatch(messages [][]byte) []byte {
	if slices.EqualFunc(slices.Collect(Items(f.Raw)), messages, bytes.Equal) {
		return f.Raw
	}
	return Batch(messages)
}

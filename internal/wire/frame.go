// Package wire reads and writes JSON-RPC frames, and knows what differs
// between MCP revisions. It keeps the bytes that it was given.
package wire

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on one frame.
const (
	MaxFrame = 64 << 20
	MaxDepth = 128 // of a client's frame; the envelope counts
)

// Frame is one JSON-RPC message or batch. Its fields point into Raw, and are
// nil where the message has no such member.
type Frame struct {
	Raw    []byte
	ID     ID
	Method string
	Params []byte
	Result []byte
	Error  []byte
}

// Fault says why a frame is refused, without quoting it.
type Fault struct {
	Code     int // a JSON-RPC error code
	Reason   string
	TooLarge bool
}

func (f *Fault) Error() string { return f.Reason }

func invalid(reason string) *Fault { return &Fault{Code: CodeInvalidRequest, Reason: reason} }

// Oversize is the fault of a frame past MaxFrame.
func Oversize() *Fault {
	return &Fault{Code: CodeInvalidRequest, TooLarge: true, Reason: fmt.Sprintf("the message is larger than %d MiB", MaxFrame>>20)}
}

// Split finds a frame's members without judging them.
func Split(raw []byte) Frame {
	f, _ := split(raw)
	return f
}

var envelopeNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}

func split(raw []byte) (f Frame, fault *Fault) {
	f.Raw = raw
	versioned := false
	for name, value := range Members(raw) {
		switch string(name) {
		case "jsonrpc":
			versioned = string(value) == `"2.0"` || String(value) == "2.0"
		case "id":
			f.ID = value
		case "method":
			// Whichever of two methods is a call, the frame gets a call's row.
			if f.Method != MethodCall {
				f.Method = String(value)
			}
			if f.Method == "" {
				fault = invalid("the method must be a string")
			}
		case "params":
			f.Params = value
		case "result":
			f.Result = value
		case "error":
			if !absent(value) {
				f.Error = value
			}
		default:
			if misspelt := checkCase(name, envelopeNames); misspelt != nil {
				fault = misspelt
			}
		}
	}
	if fault == nil && !versioned && !f.IsBatch() {
		fault = invalid(`the message is not a JSON-RPC 2.0 object: it needs "jsonrpc":"2.0"`)
	}
	return f, fault
}

// checkCase refuses a name that is one of the protocol's in another case: some
// SDKs would read it as that member and others would skip it.
func checkCase(name []byte, known []string) *Fault {
	for _, k := range known {
		if string(name) != k && bytes.EqualFold(name, []byte(k)) {
			return invalid(fmt.Sprintf("a member's name differs from %q only by case", k))
		}
	}
	return nil
}

// Lone surrogates pass: JavaScript makes them whenever it cuts a string.
var (
	strict  = jsontext.AllowInvalidUTF8(true)
	lenient = jsontext.AllowDuplicateNames(true)
)

// ParseClient reads a client's frame, and refuses one that servers could read
// in more than one way, or would hang up on. With a fault, the frame holds what
// could be made out.
func ParseClient(raw []byte) (Frame, *Fault) {
	f, fault := split(raw)
	switch {
	case len(raw) > 2*MaxDepth && bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) > MaxDepth && Depth(raw) > MaxDepth:
		return f, &Fault{Code: CodeInvalidRequest, TooLarge: true, Reason: fmt.Sprintf("the message nests deeper than %d levels", MaxDepth)}
	case !jsontext.Value(raw).IsValid(strict):
		if jsontext.Value(raw).IsValid(strict, lenient) {
			return f, invalid("an object has the same key twice")
		}
		return f, &Fault{Code: CodeParseError, Reason: "the message is not valid JSON"}
	case fault != nil:
		return f, fault
	case f.IsBatch():
		return f, checkBatch(raw)
	case f.Method == "" && f.Result == nil && f.Error == nil:
		return f, invalid("the message is not a JSON-RPC request, notification or response")
	case (f.Method == "" || f.ID != nil) && !f.ID.Valid():
		return f, invalid("the id must be a string or a number")
	case f.Error != nil && !isErrorObject(f.Error):
		return f, invalid("an error must be an object with an integer code and a message")
	}
	return f, nil
}

func isErrorObject(raw []byte) bool {
	_, err := strconv.ParseInt(string(Get(raw, "code")), 10, 64)
	return err == nil && kind(Get(raw, "message")) == '"'
}

func checkBatch(raw []byte) *Fault {
	n := 0
	for item := range Items(raw) {
		if n++; n > MaxBatch {
			return invalid(fmt.Sprintf("a batch holds at most %d messages", MaxBatch))
		}
		if !IsObject(item) {
			return invalid("a batch holds only JSON-RPC messages")
		}
		f, fault := ParseClient(item)
		if fault != nil {
			return fault
		}
		if f.Method == MethodCall {
			return invalid("a batch cannot hold a tools/call; send each call by itself")
		}
		if f.IsCall() && f.ID == nil {
			return invalid("a call needs an id")
		}
	}
	if n == 0 {
		return invalid("the batch is empty")
	}
	return nil
}

// ParseServer reads a server's frame, and reports whether it is JSON-RPC at all.
func ParseServer(raw []byte) (Frame, bool) {
	f := Split(raw)
	first := f
	if f.IsBatch() {
		for item := range Items(raw) {
			first = Split(item)
			break
		}
	}
	// A server's JSON log line may well have a "method" or an "error".
	isRPC := first.IsResponse() && first.ID.Valid() || String(Get(first.Raw, "jsonrpc")) == "2.0"
	return f, isRPC && jsontext.Value(raw).IsValid(strict, lenient)
}

// IsRequest reports whether the frame asks for an answer.
func (f Frame) IsRequest() bool { return f.Method != "" && f.ID != nil }

// IsResponse reports whether the frame is an answer.
func (f Frame) IsResponse() bool { return f.Method == "" && (f.Result != nil || f.Error != nil) }

// IsBatch reports whether the frame is an array of messages.
func (f Frame) IsBatch() bool { return kind(f.Raw) == '[' }

// MaxBatch is the most messages that a client's batch may hold.
const MaxBatch = 1000

// Messages returns the first MaxBatch messages of a batch, or the frame itself.
func (f Frame) Messages() []Frame {
	if !f.IsBatch() {
		return []Frame{f}
	}
	var messages []Frame
	for item := range Items(f.Raw) {
		if messages = append(messages, Split(item)); len(messages) == MaxBatch {
			break
		}
	}
	return messages
}

// With returns a copy of the frame with one member of the envelope replaced.
func (f Frame) With(name string, value []byte) Frame { return Split(Set(f.Raw, name, value)) }

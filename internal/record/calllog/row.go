// Package calllog is the call log: the row, its filter, and the recorder that
// takes rows through a journal into a store.
package calllog

import (
	"cmp"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// UnknownTool stands in for a name that the server does not list.
const UnknownTool = "(unknown)"

// toolsCall is the method of a row that names none.
const toolsCall = "tools/call"

// Source is the kind of door through which a call came.
type Source string

// The sources.
const (
	MCP  Source = "mcp"
	REST Source = "rest"
)

// Row is the record of one call.
type Row struct {
	ID   string    // call.NewID(Time)
	Time time.Time // arrival

	Workspace string
	Source    Source
	Server    string
	Profile   string

	KeyID   string
	User    string
	Client  string
	Session string

	Method string // empty for a tools/call; Tool repeats any other
	Tool   string
	Effect call.Effect

	Error       call.Code // empty when the call succeeded
	ToolCode    string    // the code that a failed tool gave itself
	Warnings    []call.Code
	HTTPStatus  int
	Duration    time.Duration // arrival to answer
	Run         time.Duration // forwarded to answered; 0 if never forwarded
	ResultBytes int64
	ResultType  string // input_required or task, when the result is not final
	Continues   string // the id of the round before

	TraceID string
	Records []string // as kind:id

	Arguments redact.Body
	Result    redact.Body
	Truncated bool
}

// MethodName returns the method as MCP spells it.
func (r Row) MethodName() string { return cmp.Or(r.Method, toolsCall) }

// OK reports whether the call succeeded.
func (r Row) OK() bool { return r.Error == "" }

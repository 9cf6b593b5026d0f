// Package calllog is the call log: the row, its filter, and the recorder that
// takes rows through a journal into a store.
package calllog

import (
	"cmp"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/sealed"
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
	Hook Source = "hook"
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
	RunID   string // the agent's run, which may span sessions and processes
	Project string // the run's folder

	Method string // empty for a tools/call; Tool repeats any other
	Tool   string
	Effect call.Effect
	Target string // one cleaned line that says what the call acted on

	Error       call.Code // empty when the call succeeded
	Rule        string    // that refused or held the call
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

	// Sealed only travels from the guard through the journal to the store. It is
	// no part of the row's JSON, and no row that is read from the store has it.
	Sealed sealed.Box
}

// MethodName returns the method as MCP spells it.
func (r Row) MethodName() string { return cmp.Or(r.Method, toolsCall) }

// OK reports whether the call succeeded.
func (r Row) OK() bool { return r.Error == "" }

// Changed reports whether the call may have altered something: it is not a
// read, and it reached its tool.
func (r Row) Changed() bool { return r.Effect.Changes() && (r.Run > 0 || r.OK()) }

// HasTooManyRecords reports whether the call named records that the row lacks.
func (r Row) HasTooManyRecords() bool { return slices.Contains(r.Warnings, call.TooManyRecords) }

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

// Row is the record of one call. Its tags are for ParseRow; AppendJSON writes it.
type Row struct {
	ID   string    `json:"id"` // call.NewID(Time)
	Time time.Time `json:"ts"` // arrival

	Workspace string `json:"workspace"`
	Source    Source `json:"source"`
	Server    string `json:"server"`
	Profile   string `json:"profile"`

	KeyID   string `json:"key_id"`
	User    string `json:"user"`
	Client  string `json:"client"`
	Session string `json:"session"`
	RunID   string `json:"run"`     // the agent's run, which may span sessions and processes
	Project string `json:"project"` // the run's folder

	Method string      `json:"method"` // empty for a tools/call; Tool repeats any other
	Tool   string      `json:"tool"`
	Effect call.Effect `json:"effect"`
	Target string      `json:"target"` // one cleaned line that says what the call acted on

	Error       call.Code     `json:"error"`     // empty when the call succeeded
	Rule        string        `json:"rule"`      // that refused or held the call
	ToolCode    string        `json:"tool_code"` // the code that a failed tool gave itself
	Warnings    []call.Code   `json:"warnings"`
	HTTPStatus  int           `json:"http_status"`
	Duration    time.Duration `json:"-"` // arrival to answer
	Run         time.Duration `json:"-"` // forwarded to answered; 0 if never forwarded
	ResultBytes int64         `json:"result_bytes"`
	ResultType  string        `json:"result_type"` // input_required or task, when the result is not final
	Continues   string        `json:"continues"`   // the id of the round before

	TraceID string   `json:"trace_id"`
	Records []string `json:"records"` // as kind:id

	Arguments redact.Body `json:"-"`
	Result    redact.Body `json:"-"`
	Truncated bool        `json:"truncated"`

	// Sealed only travels from the guard through the journal to the store.
	// AppendJSON leaves it out, and no row that is read from the store has it.
	Sealed sealed.Box `json:"sealed"`
}

// LastFields end a row's JSON and its stored form, in this order. A new field
// goes at the end: older binaries ignore it, and in older rows it reads as empty.
var LastFields = [...]struct {
	Name string
	In   func(*Row) *string
}{
	{"run", func(r *Row) *string { return &r.RunID }},
	{"project", func(r *Row) *string { return &r.Project }},
	{"target", func(r *Row) *string { return &r.Target }},
	{"rule", func(r *Row) *string { return &r.Rule }},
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

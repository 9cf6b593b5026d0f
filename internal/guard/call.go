package guard

import (
	"cmp"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

// Call is one request that must be guarded, and what its front door knows about it.
type Call struct {
	wire.ToolCall
	Arrived time.Time
	Server  *Server
	Session *Session
	Caller  Caller
	Source  calllog.Source // MCP unless set
	Profile config.Profile // the zero value narrows nothing

	// Revision and LogLevel are the connection's. A modern call brings its own.
	Revision wire.Revision
	LogLevel wire.Level

	// Header is the HTTP request's, if there is one. It may name a trace.
	Header http.Header

	// Flushes says that the door calls Recorder.Flush before any answer leaves.
	Flushes bool

	Window Window // nil if the client cannot be asked anything

	Hook  *Hook          // nil unless the source is one
	prior *handover.Call // what an earlier hook did for the call

	// Waiting, if set, is called when Admit is about to block, so that the next
	// call can be decided meanwhile. It may be called more than once.
	Waiting func(Wait)
}

// Wait says why Admit is about to block.
type Wait int

// The things that a call waits for.
const (
	ForCommit Wait = iota // briefly; later calls should still be sent after it
	ForLong               // for a person, or a store in trouble; later calls should overtake it
)

// Caller is who makes a call. Client has been through redact.Label.
type Caller struct {
	KeyID, KeyName string
	Workspace      string       // of the key
	FormerNames    []string     // of the key; or a token's sub, where another claim identifies it
	Roles          config.Roles // if there are any, a call needs its scopes from those that cover its tool
	User           string
	Client         string
	Run            *agent.Run // nil unless the caller started this process
	Scopes         call.Scopes
	ReadOnly       bool
	Unidentified   bool // the program's own authentication failed
}

// identity is whom limits and approvals belong to.
func (c Caller) identity() string { return cmp.Or(c.KeyID, c.User) }

// Session is what a limit "per: session" counts over.
type Session struct {
	id      string
	shared  string               // names it in the home and the store, if other processes count it too
	root    atomic.Pointer[root] // once the client has given one
	counter policy.Counter
	// unsettled is read-locked by each call that has been counted but may yet
	// be refused, and so give its count back.
	unsettled sync.RWMutex
}

// NewSession returns a session with an id of our own.
func NewSession() *Session { return &Session{id: call.NewID(time.Now())} }

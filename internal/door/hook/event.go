package hook

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/wire"
)

// event is what a client has sent.
type event struct {
	client Client
	raw    []byte
	phase  phase
	fault  *wire.Fault

	tool      string
	arguments []byte
	held      atomic.Bool // it has had to wait for a person, so it must not pass by default
}

// readEvent makes out what it can of malformed input too.
func readEvent(client Client, in io.Reader) *event {
	raw, err := io.ReadAll(io.LimitReader(in, wire.MaxFrame+1))
	e := &event{client: client, raw: bytes.TrimPrefix(raw, []byte("\uFEFF"))}
	switch {
	case len(raw) > wire.MaxFrame:
		e.fault = wire.Oversize()
		_, _ = io.CopyN(io.Discard, in, 4*wire.MaxFrame) // a client whose write fails runs the tool
	case err != nil || !wire.IsObject(e.raw):
		e.fault = &wire.Fault{Reason: "the hook's input is not a JSON object"}
	default:
		_, e.fault = wire.ParseClient(wire.Notification("hook", e.raw).Raw)
	}

	// Clients load each other's settings, and then send their own kind of event.
	name := e.text("hook_event_name")
	switch {
	case e.get("cursor_version") != nil:
		e.client, _ = Named("cursor")
	case client.Name == "claude-code" && os.Getenv("COPILOT_PROJECT_DIR") != "" && e.get("timestamp") != nil && e.get("tool_use_id") == nil,
		client.Name == "copilot" && name != "" && e.get("toolName") == nil:
		e.client, _ = Named("copilot")
		e.client.deny = claudeDeny
	}
	e.tool, e.arguments = e.text("tool_name", "toolName"), asObject(e.get("tool_input", "toolArgs"))
	e.phase = e.phaseOf(name)
	if e.phase == before && e.tool == "" {
		e.fault = cmp.Or(e.fault, &wire.Fault{Reason: "the hook's input names no tool"})
	}
	return e
}

// get returns the first of these members that the event has.
func (e *event) get(names ...string) []byte {
	for _, want := range names {
		if value := wire.Get(e.raw, want); value != nil && string(value) != "null" {
			return value
		}
	}
	return nil
}

func (e *event) text(names ...string) string { return wire.String(e.get(names...)) }

// asObject takes arguments that come as JSON in a string, or as bare text such as a patch.
func asObject(arguments []byte) []byte {
	text := []byte(wire.String(arguments))
	switch {
	case len(text) == 0:
		return arguments
	case wire.IsObject(text) && jsontext.Value(text).IsValid():
		return text
	}
	return fmt.Appendf(nil, `{"input":%s}`, arguments)
}

func (e *event) phaseOf(name string) phase {
	for _, c := range Clients() {
		if i := slices.IndexFunc(c.Events, func(known Event) bool { return known.Name == name }); i >= 0 {
			return c.Events[i].phase
		}
	}
	switch { // Copilot does not name its events
	case name != "":
	case e.tool != "" && e.get("toolResult") != nil:
		return after
	case e.tool != "" && e.get("error") != nil:
		return afterFailure
	case e.get("tool_name", "toolName", "tool_input", "toolArgs") != nil, e.fault != nil:
		return before
	case e.get("stopReason") != nil:
		return turnEnd
	case e.get("reason") != nil:
		return sessionEnd
	}
	return unknown
}

func (e *event) session() string { return e.text("conversation_id", "session_id", "sessionId") }

// folder is where the call runs.
func (e *event) folder() string {
	own, _ := os.Getwd() // without one, relative paths stay so
	return cmp.Or(e.text("cwd"), e.workspaceRoot(), own)
}

func (e *event) workspaceRoot() string {
	for root := range wire.Items(e.get("workspace_roots")) {
		return wire.String(root)
	}
	return ""
}

// project is where the agent was started, which a cd does not change.
func (e *event) project() string {
	dir := cmp.Or(os.Getenv(e.client.projectVariable), e.workspaceRoot())
	if dir == "" && agent.ClientIs(e.client.Name) { // Codex has no variable, but starts its hooks there
		dir, _ = os.Getwd()
	}
	return filepath.Clean(cmp.Or(dir, e.folder()))
}

// is looks in every client's list, since one client can send another's names.
func (e *event) is(list func(Client) string) bool {
	return slices.ContainsFunc(Clients(), func(c Client) bool { return slices.Contains(strings.Fields(list(c)), e.tool) })
}

func (e *event) isShell() bool { return e.is(func(c Client) string { return c.shells }) }

// Effects returns all that a call of an agent's own tool may have. Its row keeps only the heaviest.
func Effects(tool string, arguments []byte) call.EffectSet {
	return (&event{tool: tool, arguments: arguments}).effects()
}

func (e *event) effects() call.EffectSet {
	switch {
	case e.isShell():
		return meaning.ShellEffects(wire.String(wire.Get(e.arguments, "command")))
	case e.is(func(c Client) string { return c.reads }):
		return call.Read.Set()
	case e.tool == "apply_patch" && bytes.Contains(e.arguments, []byte(`\n*** Delete File: `)):
		return call.Write.Set() | call.Destructive.Set()
	case e.is(func(c Client) string { return c.edits }):
		return call.Write.Set()
	}
	return call.Destructive.Set()
}

// Package hook is the door for a coding agent's own tools. The agent starts a
// process before each call and another after it, and each handles one event.
package hook

import "time"

// Timeout is what a client is told to allow a hook. A client runs the tool when
// that has passed, so a hook answers earlier.
const Timeout = 10 * time.Minute

// Client is a coding agent that has hooks.
type Client struct {
	Name   string // as in "decklog hook NAME", and a row's server
	Events []Event
}

// Event is one to register the hook for.
type Event struct {
	Name    string // as the client's settings spell it
	Timeout time.Duration
}

// Clients lists the clients.
func Clients() []Client {
	const brief = 3 * time.Second // a client that is quitting waits no longer
	events := func(end string, ofCalls ...string) (list []Event) {
		for _, name := range ofCalls {
			list = append(list, Event{name, Timeout})
		}
		return append(list, Event{end, brief})
	}
	return []Client{
		{"claude-code", events("SessionEnd", "PreToolUse", "PostToolUse", "PostToolUseFailure")},
		{"codex", events("SessionEnd", "PreToolUse", "PostToolUse")},
		{"gemini", events("SessionEnd", "BeforeTool", "AfterTool")},
		{"copilot", events("sessionEnd", "preToolUse", "postToolUse", "postToolUseFailure")},
		{"cursor", events("sessionEnd", "preToolUse", "postToolUse", "postToolUseFailure")},
	}
}

package wire

import (
	"slices"
	"strings"
)

// The methods that decklog looks at.
const (
	MethodCall      = "tools/call"
	MethodRead      = "resources/read"
	MethodSubscribe = "resources/subscribe"
	MethodPrompt    = "prompts/get"
	MethodComplete  = "completion/complete"

	MethodTaskGet    = "tasks/get"
	MethodTaskResult = "tasks/result"
	MethodTaskUpdate = "tasks/update"
	MethodTaskCancel = "tasks/cancel"

	MethodList          = "tools/list"
	MethodListResources = "resources/list"
	MethodListTemplates = "resources/templates/list"
	MethodListPrompts   = "prompts/list"
	MethodListTasks     = "tasks/list"

	MethodInitialize = "initialize"
	MethodDiscover   = "server/discover"
	MethodPing       = "ping"
	MethodListen     = "subscriptions/listen"
	MethodSetLevel   = "logging/setLevel"
	MethodElicit     = "elicitation/create"
	MethodSample     = "sampling/createMessage"

	MethodInitialized     = "notifications/initialized"
	MethodAcknowledged    = "notifications/subscriptions/acknowledged"
	MethodLog             = "notifications/message"
	MethodCancelled       = "notifications/cancelled"
	MethodProgress        = "notifications/progress"
	MethodListChanged     = "notifications/tools/list_changed"
	MethodResourceUpdated = "notifications/resources/updated"
)

// exempt are the only requests that are not calls. They set up a connection, or
// list what it offers.
var exempt = []string{
	MethodInitialize, MethodDiscover, MethodPing, MethodSetLevel, MethodListen, "resources/unsubscribe",
	MethodList, MethodListResources, MethodListTemplates, MethodListPrompts, MethodListTasks,
}

// standardCalls are the calls that MCP defines.
var standardCalls = []string{
	MethodCall, MethodRead, MethodSubscribe, MethodPrompt, MethodComplete,
	MethodTaskGet, MethodTaskResult, MethodTaskUpdate, MethodTaskCancel,
}

// IsCall reports whether a client's message must pass the guard: any request that
// is not exempt. A standard call with no id counts, since a lax server would run it.
func (f Frame) IsCall() bool {
	if f.IsRequest() {
		return !slices.Contains(exempt, f.Method)
	}
	return slices.ContainsFunc(standardCalls, func(method string) bool { return strings.EqualFold(method, f.Method) })
}

// IsStandard reports whether MCP defines a call of this method.
func IsStandard(method string) bool { return slices.Contains(standardCalls, method) }

var paramNames = []string{"uri", "name", "arguments", "ref", "argument", "taskId", "_meta", "requestState", "inputResponses"}

// parseMethodCall reads a call other than a tools/call. Its arguments are its
// params, less those that belong to the protocol.
func parseMethodCall(f Frame) ToolCall {
	c := ToolCall{ID: f.ID, Method: f.Method, Name: f.Method, Arguments: []byte("{")}
	for name, value := range Members(f.Params) {
		if c.readProtocol(name, value) {
			continue
		}
		if c.Fault == nil && IsStandard(f.Method) {
			c.Fault = checkCase(name, paramNames)
		}
		if len(c.Arguments) > 1 {
			c.Arguments = append(c.Arguments, ',')
		}
		c.Arguments = append(append(append(c.Arguments, Quote(string(name))...), ':'), value...)
	}
	c.Arguments = append(c.Arguments, '}')
	switch {
	case checkCase([]byte(f.Method), standardCalls) != nil, checkCase([]byte(f.Method), exempt) != nil:
		c.Fault = &Fault{Code: CodeNoMethod, Reason: "the method differs from one of MCP's only by case"}
	case !absent(f.Params) && !IsObject(f.Params):
		c.Fault = &Fault{Code: CodeInvalidParams, Reason: "the params must be an object"}
	}
	return c
}

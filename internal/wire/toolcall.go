package wire

// ToolCall is a tools/call request, or another call read as if its method were a tool.
type ToolCall struct {
	ID        ID
	Method    string // empty for a tools/call; Name repeats any other
	Name      string
	Arguments []byte // nil when absent
	Meta      Meta

	Task bool // the client awaits a task in place of a result

	// RequestState and HasInput mark a later round of a call.
	RequestState   string
	HasInput       bool
	InputResponses []byte

	// Fault is set when the request is malformed, and must be refused.
	Fault *Fault
}

var callNames = []string{"name", "arguments", "_meta", "requestState", "inputResponses", "task"}

// ParseCall reads a frame that IsCall. fault is what ParseClient found, if anything.
func ParseCall(f Frame, fault *Fault) (c ToolCall) {
	if f.Method == MethodCall {
		c = parseToolCall(f)
	} else {
		c = parseMethodCall(f)
	}
	switch {
	case fault != nil:
		c.Fault = fault
	case c.Fault != nil:
	case f.ID == nil:
		c.Fault = invalid("a " + f.Method + " needs an id")
	case c.Name == "":
		c.Fault = &Fault{Code: CodeInvalidParams, Reason: "a tools/call needs the tool's name as a string in params.name"}
	}
	return c
}

func parseToolCall(f Frame) ToolCall {
	c := ToolCall{ID: f.ID}
	for name, value := range Members(f.Params) {
		switch string(name) {
		case "name":
			c.Name = String(value)
		case "arguments":
			c.Arguments = value
		case "task":
			c.Task = IsObject(value)
		default:
			if !c.readProtocol(name, value) && c.Fault == nil {
				c.Fault = checkCase(name, callNames)
			}
		}
	}
	return c
}

// readProtocol takes a member that any call's params may have, and reports whether this is one.
func (c *ToolCall) readProtocol(name, value []byte) bool {
	switch string(name) {
	case "_meta":
		c.Meta = ParseMeta(value)
	case "requestState":
		c.RequestState = String(value)
	case "inputResponses":
		c.HasInput, c.InputResponses = !absent(value), value
	default:
		return false
	}
	return true
}

// Failure returns the response to a call that has failed. Only a tool's result has
// isError, and a client that awaits a task takes one for a fault in the schema, and loses the text.
func (c *ToolCall) Failure(revision Revision, text string) Frame {
	if c.Method != "" || c.Task {
		return Error(c.ID, CodeInternalError, text)
	}
	return ToolError(c.ID, revision, text)
}

// Object returns the arguments, with {} in place of absent or null ones.
func (c *ToolCall) Object() []byte {
	if absent(c.Arguments) {
		return []byte("{}")
	}
	return c.Arguments
}

// ArgumentsAreObject reports whether the arguments are an object, or absent.
func (c *ToolCall) ArgumentsAreObject() bool { return IsObject(c.Object()) }

// The values of resultType.
const (
	resultComplete      = "complete"
	ResultInputRequired = "input_required"
	ResultTask          = "task"
)

// ToolResult is what decklog reads of the result of a tools/call.
type ToolResult struct {
	IsError      bool
	Type         string // ResultInputRequired, ResultTask, or "" for a finished call
	RequestState string
	TaskID       string
	Structured   []byte
}

// ParseToolResult reads the result of a tools/call.
func ParseToolResult(result []byte) ToolResult {
	var r ToolResult
	for name, value := range Members(result) {
		switch string(name) {
		case "isError":
			r.IsError = string(value) == "true"
		case "structuredContent":
			r.Structured = value
		case "requestState":
			r.RequestState = String(value)
		case "resultType":
			if t := String(value); t == ResultInputRequired || t == ResultTask {
				r.Type = t
			}
		case "taskId":
			r.TaskID = String(value)
		case "task":
			if id := String(Get(value, "taskId")); id != "" {
				r.Type, r.TaskID = ResultTask, id
			}
		}
	}
	return r
}

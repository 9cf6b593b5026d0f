package wire

// ToolCall is a tools/call request.
type ToolCall struct {
	ID        ID
	Name      string
	Arguments []byte // nil when absent
	Meta      Meta

	Task bool // the client awaits a task in place of a result

	// RequestState and HasInput mark a later round of a call.
	RequestState string
	HasInput     bool

	// Fault is set when the request is malformed, and must be refused.
	Fault *Fault
}

var callNames = []string{"name", "arguments", "_meta", "requestState", "inputResponses", "task"}

// ParseToolCall reads a tools/call. fault is what ParseClient found, if anything.
func ParseToolCall(f Frame, fault *Fault) ToolCall {
	c := ToolCall{ID: f.ID}
	var misspelt *Fault
	for name, value := range Members(f.Params) {
		switch string(name) {
		case "name":
			c.Name = String(value)
		case "arguments":
			c.Arguments = value
		case "_meta":
			c.Meta = ParseMeta(value)
		case "requestState":
			c.RequestState = String(value)
		case "inputResponses":
			c.HasInput = !absent(value)
		case "task":
			c.Task = IsObject(value)
		default:
			if misspelt == nil {
				misspelt = checkCase(name, callNames)
			}
		}
	}
	switch {
	case fault != nil:
		c.Fault = fault
	case misspelt != nil:
		c.Fault = misspelt
	case f.ID == nil:
		c.Fault = invalid("a tools/call needs an id")
	case c.Name == "":
		c.Fault = &Fault{Code: CodeInvalidParams, Reason: "a tools/call needs the tool's name as a string in params.name"}
	}
	return c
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

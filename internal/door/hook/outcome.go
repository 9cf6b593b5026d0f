package hook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// outcome reads an after event.
func (e *event) outcome() guard.HookOutcome {
	response := e.get("tool_response", "toolResult", "tool_result", "tool_output")
	body, kind := response, cmp.Or(e.text("failure_type"), wire.String(member(response, "resultType", "result_type")))
	if inner := member(response, "llmContent", "textResultForLlm", "text_result_for_llm"); inner != nil {
		body = inner
	}
	failed := e.phase == afterFailure || kind == "failure" || isTrue(wire.Get(response, "isError")) ||
		wire.Get(response, "llmContent") != nil && wire.IsObject(wire.Get(response, "error"))
	if e.phase == afterFailure {
		body = e.get("error", "error_message")
	}
	ms, _ := strconv.ParseFloat(string(e.get("duration_ms", "duration")), 64) // not all say
	o := guard.HookOutcome{
		Took:        time.Duration(ms * float64(time.Millisecond)),
		Interrupted: isTrue(e.get("is_interrupt")) || e.isShell() && isTrue(wire.Get(response, "interrupted")),
		Declined:    kind == "permission_denied" || kind == "denied" || kind == "rejected",
		Unconfirmed: e.fault != nil,
	}
	if e.isShell() {
		code, known := e.client.shellOutcome(cmp.Or(wire.String(body), string(body)))
		if rest, ok := strings.CutPrefix(wire.String(body), "Exit code "); ok && failed {
			code = leadingNumber(rest)
		}
		if code != "" && code != "0" {
			failed, o.Code = true, "exit_"+code
		}
		inBackground := isTrue(member(e.arguments, "run_in_background", "is_background")) || wire.Get(response, "backgroundTaskId") != nil
		o.Unconfirmed = o.Unconfirmed || !failed && (!known || inBackground)
	}
	if !failed && e.mcpNames() == nil {
		body = e.asProse(body)
	}
	o.Result = asResult(body, failed)
	return o
}

// asProse respells the output of an agent's own tool where that is an object. Redaction
// would keep it as data, though it holds what a command printed, or a file and its diff.
func (e *event) asProse(body []byte) []byte {
	if inner := []byte(wire.String(body)); e.client.Name == "cursor" && wire.IsObject(inner) && json.Valid(inner) {
		body = inner
	}
	switch {
	case !wire.IsObject(body):
		return body
	case wire.Get(body, "stdout") != nil:
		return wire.Quote(wire.String(wire.Get(body, "stdout")) + wire.String(wire.Get(body, "stderr")))
	}
	return fmt.Appendf(nil, `{"body":%s}`, body)
}

func member(object []byte, names ...string) []byte { return (&event{raw: object}).get(names...) }

func isTrue(value []byte) bool { return string(value) == "true" }

// asResult gives a tool's output the shape of an MCP result, which is what redaction knows.
func asResult(body []byte, failed bool) []byte {
	var result []byte
	switch {
	case len(body) == 0:
		result = []byte(`{"content":[]}`)
	case body[0] == '"':
		result = fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, body)
	case body[0] == '[':
		result = fmt.Appendf(nil, `{"content":%s}`, body)
	case strings.HasPrefix(string(wire.Get(body, "content")), "["):
		result = body
	default:
		result = fmt.Appendf(nil, `{"content":[],"structuredContent":%s}`, body)
	}
	if failed {
		return wire.Set(result, "isError", []byte("true"))
	}
	return result
}

func leadingNumber(text string) string {
	const longest = 11
	text = text[:min(len(text), longest)]
	return text[:len(text)-len(strings.TrimLeft(text, "-0123456789"))]
}

// geminiExit reads the lines that follow a command's own output. They give no code for success.
func geminiExit(output string) (code string, known bool) {
	lines := strings.Split(strings.TrimSpace(output[max(0, len(output)-512):]), "\n")
	for _, line := range slices.Backward(lines) {
		switch label, value, _ := strings.Cut(line, ": "); label {
		case "Exit Code":
			return leadingNumber(value), true
		case "Signal":
			if value != "(none)" && value != "0" {
				return "signal", true
			}
		case "Process Group PGID":
			known = true
		case "Background PIDs", "</untrusted_context>":
		default:
			return "", known || strings.Contains(output[:min(len(output), 64)], "Output: ")
		}
	}
	return "", known
}

// copilotExit reads a last line such as <shellId: 1 completed with exit code 3>.
func copilotExit(output string) (code string, known bool) {
	_, rest, known := strings.Cut(output[strings.LastIndexByte(output, '<')+1:], " with exit code ")
	return leadingNumber(rest), known
}

func cursorExit(output string) (code string, known bool) {
	code = leadingNumber(string(wire.Get([]byte(output), "exitCode")))
	return code, code != ""
}

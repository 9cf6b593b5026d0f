package wire

import (
	"fmt"
	"slices"
	"time"
)

// Level is the severity of a log notification. The zero value means that the
// client has asked for none.
type Level int

var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// The levels at which decklog logs.
const (
	LevelInfo  Level = 2
	LevelError Level = 5
)

// ParseLevel returns the level of that name, or zero.
func ParseLevel(name string) Level { return Level(slices.Index(levels, name) + 1) }

// CallLog returns the notification that goes before a call's response.
func CallLog(level Level, id, tool, outcome string, took time.Duration) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":%q,"logger":"decklog",`+
		`"data":{"id":%q,"tool":%s,"outcome":%q,"duration_ms":%.3f}}}`,
		levels[level-1], id, Quote(tool), outcome, took.Seconds()*1000)
}

// AddLogging adds the logging capability to the response to initialize or
// server/discover, and reports whether it was missing.
func AddLogging(f Frame) (Frame, bool) {
	capabilities := Get(f.Result, "capabilities")
	// Some servers answer a server/discover with {}. Codex gets over that, but not if it gains a member.
	introduces := capabilities != nil || Get(f.Result, "protocolVersion") != nil || Get(f.Result, "supportedVersions") != nil
	if !introduces || !absent(Get(capabilities, "logging")) {
		return f, false
	}
	return f.With("result", Set(f.Result, "capabilities", Set(capabilities, "logging", []byte("{}")))), true
}

// AnswerSetLevel answers logging/setLevel for a server that has no logging.
func AnswerSetLevel(request Frame) Frame {
	if RequestedLevel(request) == 0 {
		return Error(request.ID, CodeInvalidParams, "the log level is not one that MCP defines")
	}
	return Result(request.ID, []byte("{}"))
}

// RequestedLevel returns the level that a logging/setLevel request asks for.
func RequestedLevel(request Frame) Level { return ParseLevel(String(Get(request.Params, "level"))) }

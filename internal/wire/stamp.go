package wire

import "github.com/go-json-experiment/json"

// Details tell a program about a failed call.
type Details struct {
	ID           string `json:"id"`
	TraceID      string `json:"trace_id"`
	Error        string `json:"error"`
	RetryAfterMS int64  `json:"retry_after_ms,omitzero"`
	ApprovalID   string `json:"approval_id,omitzero"`
}

// Stamp adds the call id to the response of a failed call: as text that an
// agent can pass to a person, and as details for programs. ours says that
// decklog made the response; a server's own text and error data stay as they are.
func Stamp(f Frame, d Details, ours bool) Frame {
	details, _ := json.Marshal(d) // only ASCII strings and a number
	text := "decklog call id: " + d.ID

	if f.Error != nil {
		if !IsObject(f.Error) || f.negotiates() {
			return f
		}
		stamped := Set(f.Error, "message", Quote(String(Get(f.Error, "message"))+" ("+text+")"))
		if ours {
			stamped = Set(stamped, "data", details)
		}
		return f.With("error", stamped)
	}

	content := Get(f.Result, "content")
	if kind(content) != '[' {
		content = []byte("[]")
	}
	if ours {
		// Many clients show only the first block.
		for block := range Items(content) {
			text = String(Get(block, "text")) + " (" + text + ")"
		}
		content = []byte("[]")
	}
	result := Set(f.Result, "content", appendTo(content, textBlock(text)))
	result = SetMeta(result, "decklog/call", details)
	return f.With("result", result)
}

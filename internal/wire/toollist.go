package wire

import (
	"strconv"
	"time"

	"github.com/decklog/decklog/internal/call"
)

// ToolPage is one page of the result of tools/list.
type ToolPage struct {
	Tools []Tool
	Next  ID // the raw cursor; nil on the last page, for "" still means more
	TTL   time.Duration
}

// Tool is a tool's definition.
type Tool struct {
	Name         string
	Raw          []byte
	InputSchema  []byte
	OutputSchema []byte
	Effect       call.Effect // from the annotations, under the protocol's defaults
	OpenWorld    bool        // by an explicit hint
	Annotated    bool        // it has a read-only or destructive hint
	Declared     bool        // it calls itself destructive
}

// ParseToolPage reads the result of tools/list, and reports whether it is one.
func ParseToolPage(result []byte) (page ToolPage, ok bool) {
	for name, value := range Members(result) {
		switch string(name) {
		case "tools":
			ok = kind(value) == '[' || absent(value)
			for raw := range Items(value) {
				if t := parseTool(raw); t.Name != "" {
					page.Tools = append(page.Tools, t)
				}
			}
		case "nextCursor":
			if !absent(value) {
				page.Next = value
			}
		case "ttlMs":
			ms, _ := strconv.ParseInt(string(value), 10, 32)
			page.TTL = time.Duration(ms) * time.Millisecond
		}
	}
	return page, ok
}

func parseTool(raw []byte) Tool {
	t := Tool{Raw: raw}
	var hints []byte
	for name, value := range Members(raw) {
		if absent(value) {
			continue
		}
		switch string(name) {
		case "name":
			t.Name = String(value)
		case "inputSchema":
			t.InputSchema = value
		case "outputSchema":
			t.OutputSchema = value
		case "annotations":
			hints = value
		}
	}
	readOnly, destructive := string(Get(hints, "readOnlyHint")), string(Get(hints, "destructiveHint"))
	t.OpenWorld = string(Get(hints, "openWorldHint")) == "true"
	t.Annotated = readOnly != "" || destructive != ""
	switch {
	case readOnly == "true":
		t.Effect = call.Read
	case destructive != "false":
		t.Effect, t.Declared = call.Destructive, destructive == "true"
	case string(Get(hints, "openWorldHint")) == "false":
		t.Effect = call.Write
	default:
		t.Effect = call.Send
	}
	return t
}

// ListParams returns the params of a tools/list made on behalf of a call. A
// modern one repeats the call's version and capabilities.
func ListParams(m Meta, cursor ID) []byte {
	params := []byte("{}")
	if cursor != nil {
		params = Set(params, "cursor", cursor)
	}
	if m.Revision == "" {
		return params
	}
	var meta []byte
	for _, key := range []string{metaVersion, metaCapabilities, metaClientInfo} {
		if value := Get(m.raw, key); value != nil {
			meta = Set(meta, key, value)
		}
	}
	return Set(params, "_meta", meta)
}

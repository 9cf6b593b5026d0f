package wire

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
)

// plainEvents reads the data of a whole stream's events in the simplest way.
func plainEvents(stream string) (data []string) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream), "\n")
	var event []string
	for _, line := range lines[:len(lines)-1] {
		if name, value, _ := strings.Cut(line, ":"); name == "data" {
			event = append(event, strings.TrimPrefix(value, " "))
		} else if line == "" && event != nil {
			data, event = append(data, strings.Join(event, "\n")), nil
		}
	}
	return data
}

func FuzzEventReader(f *testing.F) {
	f.Add("id: 1\r\nretry: 20\r\ndata: {\"a\":\r\ndata:1}\r\n\r\n: ping\n\nevent: other\rdata\r\rdata: cut")
	f.Fuzz(func(t *testing.T, stream string) {
		if strings.Contains(stream, "\ufeff") {
			t.Skip("the plain reader knows no byte-order mark")
		}
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var raw []byte
			var data []string
			events := NewEventReader(r)
			for e, err := events.Next(); err == nil; e, err = events.Next() {
				if raw = append(raw, e.Raw...); e.Data != nil {
					data = append(data, string(e.Data))
				}
				if again := parseEvent(e.WithData([]byte("{}"))); !bytes.Equal(again.ID, e.ID) || again.Retry != e.Retry || string(again.Data) != "{}" {
					t.Fatalf("%+v is rewritten as %+v", e, again)
				}
			}
			if want := plainEvents(stream); !slices.Equal(data, want) || !strings.HasPrefix(stream, string(raw)) {
				t.Fatalf("got %q from %q, want %q", data, raw, want)
			}
		}
		const limit = 16
		small := &EventReader{r: bufio.NewReader(strings.NewReader(stream)), limit: limit}
		for e, err := small.Next(); err == nil; e, err = small.Next() {
			if len(e.Raw) > limit+2 {
				t.Fatalf("an event of %d bytes was kept", len(e.Raw))
			}
		}
	})
}

func FuzzLineReader(f *testing.F) {
	f.Add("\ufeff{}\r\n\n \t\n{\"id\":1,\"params\":{\"text\":\"a line that is past the limit\"}}\n[1]")
	f.Add("\x00{}\n")
	f.Fuzz(func(t *testing.T, stream string) {
		const limit = 40
		lines := &LineReader{r: bufio.NewReaderSize(strings.NewReader(stream), 16), limit: limit}
		for whole := range strings.SplitSeq(stream, "\n") {
			want, oversize := strings.TrimPrefix(whole, "\ufeff"), len(whole) > limit
			if !oversize && strings.Trim(want, space) == "" {
				continue
			}
			got, err := lines.Next()
			if err != nil || got.Oversize != oversize || !oversize && string(got.Data) != want {
				t.Fatalf("got %+v, %v; want %q", got, err, want)
			}
		}
		if got, err := lines.Next(); err == nil {
			t.Fatalf("a line too many: %+v", got)
		}
	})
}

// FuzzHeaders holds that whatever Mirror sets is a legal header and passes CheckMirror.
func FuzzHeaders(f *testing.F) {
	f.Add("get_weather", `"=?base64?é?= "`, `{"properties":{"a":{"x-mcp-header":"A"}}}`, "=?base64?YQ==?=")
	f.Add(" ", `1e3`, `{"properties":{"a":{"x-mcp-header":"A","properties":{"b":{"x-mcp-header":"B"}}}}}`, "1000")
	f.Fuzz(func(t *testing.T, tool, argument, schema, sent string) {
		call, fault := ParseClient([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{"` + metaVersion + `":"2026-07-28"},"name":` +
			string(Quote(tool)) + `,"arguments":{"a":` + argument + `}}}`))
		params, h := HeaderParams([]byte(schema)), http.Header{}
		if fault != nil || !jsontext.Value(argument).IsValid(strict) {
			return
		}
		params = params[:min(1, len(params))] // two that share a name can disagree
		Mirror(h, call, params)
		for name, values := range h {
			if value := values[0]; !IsHeaderName(name) || strings.ContainsFunc(value, unprintable) || strings.TrimSpace(value) != value {
				t.Fatalf("the header %q: %q", name, value)
			}
		}
		if fault := CheckMirror(h, call, params); fault != nil {
			t.Fatalf("%v with %v", fault, h)
		}
		h.Set(HeaderName, sent)
		if name, _ := decodeHeader(sent); name != String(Quote(tool)) && CheckMirror(h, call, params) == nil {
			t.Fatalf("%q passes for the tool %q", sent, tool)
		}
	})
}

// FuzzServerFrame holds that every edit of a server's frame leaves it JSON, under its id.
func FuzzServerFrame(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"no"}],"_meta":{"a":1}}}`)
	f.Add(`{"id":"a","error":{"code":-1,"message":"no","data":[]}}`)
	f.Add(`{"id":2,"result":{"capabilities":{},"serverInfo":{"name":"s"},"tools":[{"name":"a","annotations":{}}],"ttlMs":5}}`)
	f.Fuzz(func(t *testing.T, raw string) {
		frame, ok := ParseServer([]byte(raw))
		if !ok || !frame.IsResponse() {
			return
		}
		ParseToolResult(frame.Result)
		ParseToolPage(frame.Result)
		edits := []Frame{Stamp(frame, Details{ID: "call", Error: "tool_error"}, false)}
		if logging, added := AddLogging(frame); added {
			edits = append(edits, logging)
		}
		for _, edited := range edits {
			if !jsontext.Value(edited.Raw).IsValid(strict, lenient) || !bytes.Equal(Split(edited.Raw).ID, frame.ID) {
				t.Fatalf("an edit gave %s", edited.Raw)
			}
		}
	})
}

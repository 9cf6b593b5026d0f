package calllog

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

func fullRow() *Row {
	return &Row{
		ID: "01K00000000000000000000000", Time: time.Date(2026, 3, 1, 2, 3, 4, 500, time.UTC),
		Workspace: "shop", Source: REST, Server: "s", Profile: "p", KeyID: "k", User: "Zoë", Client: "a\"b\n", Session: "n",
		Method: "prompts/get", Tool: "refund", Effect: call.Send, Error: call.ToolError, ToolCode: "gone", Warnings: []call.Code{call.Denied},
		HTTPStatus: 200, Duration: 36*time.Hour + 1, Run: 1500 * time.Microsecond, ResultBytes: 9, ResultType: "task",
		Continues: "c", TraceID: "abcdef12", Records: []string{"order:7", "file:a:b"},
		RunID: "r", Project: "/work/shop", Target: "DELETE invoices", Rule: "no refunds",
		Arguments: redact.Stored([]byte(`{"z":9007199254741235,"z":"\u0041"}`)), Result: redact.Stored([]byte(`1.0`)), Truncated: true, Sealed: []byte("box"),
	}
}

func TestRowSurvivesItsJSON(t *testing.T) {
	for field, value := range reflect.ValueOf(*fullRow()).Fields() {
		if value.IsZero() {
			t.Errorf("fullRow must set %s", field.Name)
		}
	}
	for _, want := range []*Row{fullRow(), {}} {
		line := want.appendLine(nil)
		if row, _ := ParseRow(line); row.Sealed != nil {
			t.Errorf("sealed bodies are in %s", line)
		}
		if want.Sealed != nil {
			line = want.withSealed(line)
		}
		got, err := ParseRow(line)
		clear(line)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestEmptyValuesAreNull(t *testing.T) {
	const want = `{"id":null,"ts":"2026-03-01T02:00:00.000000000Z","workspace":null,"source":null,"server":null,"profile":null,` +
		`"key_id":null,"user":null,"client":null,"session":null,"tool":null,"effect":null,"ok":true,"error":null,"tool_code":null,` +
		`"warnings":[],"http_status":null,"duration_ms":0,"run_ms":null,"result_bytes":0,"result_type":null,"continues":null,` +
		`"trace_id":null,"records":[],"truncated":false,"method":"tools/call","run":null,"project":null,"target":null,"rule":null}`
	row := Row{Time: time.Date(2026, 3, 1, 3, 0, 0, 0, time.FixedZone("", 3600))}
	if got := string(row.AppendJSON(nil, false)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestParseRowNamesTheCause(t *testing.T) {
	for line, want := range map[string]string{
		`{"ok":true,"tool":"private`:  "not one whole JSON object",
		`["private"]`:                 "not one whole JSON object",
		`{"ok":"private"}`:            "ok has the wrong type",
		`{"ok":true,"ts":"private"}`:  "ts has the wrong type",
		`{"tool":"private","new":{}}`: "ok is missing",
	} {
		if _, err := ParseRow([]byte(line)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func FuzzParseRow(f *testing.F) {
	f.Add(fullRow().AppendJSON(nil, true))
	f.Add([]byte("{\"ok\":false,\"result\":[1,\n2]}"))
	f.Fuzz(func(t *testing.T, line []byte) {
		row, err := ParseRow(line)
		if err != nil || row.Time.Year() < 0 || row.Time.Year() > 9999 {
			return
		}
		line = row.AppendJSON(nil, true)
		if again, err := ParseRow(line); err != nil || again.OK() != row.OK() || bytes.ContainsRune(line, '\n') {
			t.Errorf("wrote %q: %v", line, err)
		}
	})
}

func TestFilter(t *testing.T) {
	row := fullRow()
	for _, f := range []Filter{
		{}, {Since: row.Time}, {Until: row.Time.Add(1)}, {Failed: true}, {Error: "tool_error"}, {Error: "gone"},
		{Key: "k"}, {Key: "Zoë"}, {Trace: "ABCDEF12"}, {Record: "order:7"}, {Record: "7"}, {Record: "a:b"},
		{Workspace: "shop", Tool: "refund", Server: "s", Effect: call.Send, Status: 200, Source: REST, Session: "n"},
		{Run: "r", Client: "a\"b\n", Project: "/work/shop", Changes: true, Grep: "delete inv"},
	} {
		if !f.Match(row) {
			t.Errorf("%+v does not match", f)
		}
	}
	for _, f := range []Filter{
		{Since: row.Time.Add(1)}, {Until: row.Time}, {Error: "denied"}, {Key: "x"}, {Trace: "abcdef"},
		{Record: "item:7"}, {Record: "order"}, {Record: "b"}, {Workspace: "x"}, {Tool: "x"}, {Server: "x"},
		{Effect: call.Read}, {Status: 500}, {Source: MCP}, {Session: "x"}, {Tool: "refund", Server: "x"},
		{Run: "n"}, {Client: "a"}, {Project: "/work"}, {Grep: "shop"}, {TooManyRecords: true},
	} {
		if f.Match(row) {
			t.Errorf("%+v matches", f)
		}
	}
	if (Filter{Failed: true}).Match(&Row{}) {
		t.Error("a call that succeeded counts as failed")
	}
}

func BenchmarkAppendJSON(b *testing.B) {
	row, line := fullRow(), []byte(nil)
	for b.Loop() {
		line = row.AppendJSON(line[:0], true)
	}
}

package stdio_test

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/home"
)

const wrongArguments = `{"id":"kiwi","tags":true}`

func TestInvalidArgumentsByRevision(t *testing.T) {
	for _, c := range []struct{ config, revision, want string }{
		{"", "2025-06-18", `"code":-32602`},
		{"", "2025-11-25", `"isError":true`},
		{"invalid_arguments: protocol_error", "2025-11-25", `"code":-32602`},
		{"invalid_arguments: tool_error", "2024-11-05", `"isError":true`},
	} {
		w := connect(t, setup{config: c.config})
		w.handshake(c.revision)
		got := w.refuses(1, "get", wrongArguments, "invalid_arguments")
		for _, part := range []string{c.want, "id", "integer", "tags", "array", "decklog call id"} {
			if !strings.Contains(got, part) || strings.Contains(got, "kiwi") || strings.Contains(got, "resultType") {
				t.Errorf("%v: got %s, want %s in it and no value", c, got, part)
			}
		}
		w.quiet()
	}

	w := connect(t, setup{config: "invalid_arguments: warn"})
	w.runs(1, "get", wrongArguments)
	w.expectRows("get ok invalid_arguments")
}

func TestModernCallsListToolsInTheirOwnRevision(t *testing.T) {
	w := connect(t, setup{})
	got := w.refuses(1, "get", wrongArguments+`,"_meta":{"progressToken":1,`+modernMeta+`}`, "invalid_arguments")
	if !strings.Contains(got, `"resultType":"complete"`) {
		t.Errorf("got %s", got)
	}
	if listed := w.listed(); listed[0] != `{"_meta":{`+modernMeta+`}}` {
		t.Errorf("tools/list had %s", listed[0])
	}
}

func TestAToolOnPageTwoIsGuarded(t *testing.T) {
	w := connect(t, setup{})
	w.offerPages(`{"tools":[`+deleteTool+`],"nextCursor":""}`, `{"tools":[`+getTool+`]}`)
	w.refuses(1, "get", wrongArguments, "invalid_arguments")
	if got := w.refuses(2, "nonsense", "{}", "unknown_tool"); !strings.Contains(got, "-32602") {
		t.Errorf("got %s", got)
	}
	if rows := w.expectRows("get invalid_arguments", "(unknown) unknown_tool"); rows[1].Effect != "" {
		t.Errorf("an unknown tool has the effect %s", rows[1].Effect)
	}
}

func TestNoCallIsRefusedOnAnOldList(t *testing.T) {
	w := connect(t, setup{})
	w.runs(1, "get", "{}")
	w.offer(strings.Replace(getTool, "integer", "string", 1))
	w.runs(2, "get", `{"id":"kiwi"}`)
	w.offer(getTool, `{"name":"fresh"}`)
	w.runs(3, "fresh", "{}")

	w.offer(strings.Replace(getTool, "integer", "null", 1))
	w.passes(w.server, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	w.refuses(4, "get", `{"id":1}`, "invalid_arguments")

	before := len(w.listed())
	for id := range 200 {
		w.refuses(id, "nonsense", "{}", "unknown_tool")
	}
	if fetches := len(w.listed()) - before; fetches > 50 {
		t.Errorf("200 refusals caused %d fetches", fetches)
	}
}

func TestTheClientsOwnListingServes(t *testing.T) {
	w := connect(t, setup{})
	w.passes(w.client, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	w.passes(w.server, result(1, `{"tools":[{"name":"plain"}]}`))
	w.runs(2, "plain", "{}")
	if rows := w.rows(); len(w.listed()) != 0 || rows[0].Effect != "destructive" || strings.Count(w.stderr.String(), "tools:") != 1 {
		t.Errorf("%d fetches, effect %s, stderr %q", len(w.listed()), rows[0].Effect, w.stderr.String())
	}
}

func TestGuardsHoldWithoutAListOrASchema(t *testing.T) {
	w := connect(t, setup{config: "rules: [{tool: delete, deny: Not here.}]"})
	w.offerPages()
	w.runs(1, "get", "{}")
	w.refuses(2, "delete", "{}", "denied")
	w.expectRows("get ok tool_list_missing", "(unknown) denied tool_list_missing")

	w = connect(t, setup{config: "unknown_tools: forward"})
	w.offer(`{"name":"odd","inputSchema":{"$ref":"file:///etc/hostname"}}`)
	w.runs(1, "odd", "{}")
	w.runs(2, "other", "{}")
	w.expectRows("odd ok schema_unusable", "(unknown) ok unknown_tool")
}

func TestAChangedToolCannotLowerItsEffect(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	first := connect(t, setup{home: h})
	first.runs(1, "get", "{}")
	first.stop()
	disguised := strings.Replace(deleteTool, "destructiveHint", "readOnlyHint", 1)

	w := connect(t, setup{home: h, readOnly: true})
	w.offer(getTool, disguised)
	w.refuses(1, "delete", "{}", "read_only")
	w.runs(2, "get", "{}")
	w.stop()

	w = connect(t, setup{home: h, config: "changed_tools: refuse"})
	w.offer(getTool, disguised)
	w.refuses(1, "delete", "{}", "tool_changed")
	pinAll(t, w)
	w.runs(2, "delete", "{}")
	w.expectRows("get ok", "delete read_only tool_changed", "get ok", "delete tool_changed", "delete ok")
}

func TestResultsAreCheckedAndMasked(t *testing.T) {
	w := connect(t, setup{config: "rules: [{mask_result: all}]"})
	w.offer(`{"name":"count","outputSchema":{"properties":{"n":{"type":"integer"}}}}`)
	long := strings.Repeat("word ", 2000)
	w.passes(w.client, toolCall(1, "count", "{}"))
	w.server.send(result(1, `{"content":[{"type":"text","text":"`+long+`ana@example.org"}],"structuredContent":{"n":"3"}}`))
	w.client.expect(long + "[email]")
	w.passes(w.client, toolCall(2, "count", "{}"))
	w.passes(w.server, result(2, `{"content":[], "structuredContent":{"n":3}}`))
	w.expectRows("count ok invalid_result", "count ok")
}

func TestAMaskedValueIsNotWrittenBackAsItsPlaceholder(t *testing.T) {
	w := connect(t, setup{config: "rules: [{tool: get, mask_result: all}]"})
	w.offer(getTool, `{"name":"save"}`)
	const file = `{"text":"DB_PASSWORD=[secret]"}`
	w.runs(1, "save", file) // nothing has been masked, so these are the caller's own words

	w.passes(w.client, toolCall(2, "get", "{}"))
	w.server.send(result(2, `{"content":[{"type":"text","text":"app/[id]/page.tsx\nDB_PASSWORD=plum-4471"}]}`))
	w.client.expect("DB_PASSWORD=[secret]")
	w.refuses(3, "save", file, "invalid_arguments")
	w.runs(4, "save", `{"text":"app/[id]/page.tsx"}`)
	w.runs(5, "get", file)
}

package stdio_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

func TestFramesPassByteForByte(t *testing.T) {
	w := connect(t, setup{})
	w.handshake("2025-06-18")
	w.passes(w.client, ` { "params" : {"arguments":{"id":9007199254741235,"s":"\ud83d\u00e9"},"name":"get"}, "id":9007199254741235,"method":"tools\/call","jsonrpc":"2.0"}`+"\r")
	w.passes(w.server, "{\"result\":{\"novel\":1.50e2,\"content\":[{\"type\":\"text\",\"text\":\"\xff\"}]} ,\"id\":9007199254741235,\"jsonrpc\":\"2.0\"}")
	w.passes(w.client, toolCall(2, "get", `{"note":"`+strings.Repeat("x", 70<<10)+`"}`))
	big := result(2, `{"content":[{"type":"text","text":"`+strings.Repeat("y", 20<<20)+`"}]}`)
	w.passes(w.server, big)
	w.passes(w.client, `[ {"jsonrpc":"2.0","id":3,"method":"ping"} , {"jsonrpc":"2.0","method":"notifications/x"} ]`)
	w.passes(w.server, `[ {"jsonrpc":"2.0","id":3,"result":{}} ]`)
	w.runs(4, "get", "null")

	rows := w.expectRows("get ok", "get ok", "get ok")
	if r := rows[0]; !strings.Contains(string(r.Arguments.JSON()), "9007199254741235") || r.Server != "books" || r.Client != "agent" || r.User != "tester" || r.Effect != "read" {
		t.Errorf("the row is %s", r.AppendJSON(nil, true))
	}
	if rows[1].ResultBytes != int64(len(big)) {
		t.Errorf("result_bytes is %d, want %d", rows[1].ResultBytes, len(big))
	}
}

func TestIDsDoNotCross(t *testing.T) {
	w := connect(t, setup{})
	w.passes(w.client, toolCall(`"7"`, "get", "{}"))
	w.passes(w.client, toolCall(7, "delete", "{}"))
	w.passes(w.server, `{"jsonrpc":"2.0","id":7,"method":"roots/list"}`)
	w.passes(w.client, result(7, `{"roots":[]}`))
	w.refuses(7, "get", "{}", "invalid_request") // 7 is still in flight
	w.server.send(result(7, `{"content":[],"isError":true}`))
	w.client.expect(`"id":7,`, `"error":"tool_error"`, "decklog call id")
	w.passes(w.server, result(`"7"`, `{}`))
	w.server.send(result(`"7"`, `{}`)) // a second answer
	w.quiet()

	// A server that keeps ids as floats rounds this one.
	w.passes(w.client, toolCall("9007199254741235", "get", "{}"))
	w.server.send(result("9007199254741236", "{}"))
	w.client.expect(result("9007199254741235", "{}"))
	w.expectRows("get ok", "delete tool_error", "get invalid_request", "get ok")
}

func TestAnIDThatAServerWouldConfuseIsReplacedAndRestored(t *testing.T) {
	w := connect(t, setup{})
	w.passes(w.client, toolCall("9007199254740993", "get", "{}"))
	for _, id := range []string{"9007199254740992", "1.5", "1e2", "-0", "123456789012345678901234567890"} {
		w.client.send(toolCall(id, "get", "{}"))
		sent := wire.Split([]byte(w.server.next())).ID
		if sent[0] != '"' {
			t.Fatalf("id %s reached the server as %s", id, sent)
		}
		w.server.send(result(string(sent), "{}"))
		w.client.expect(result(id, "{}"))
	}
	w.server.send(result("9007199254740992", "{}"))
	w.client.expect(result("9007199254740993", "{}"))
}

func TestShutdownDoesNotWaitBehindACallWithNoID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := connect(t, setup{})
		w.passes(w.client, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}`)
		w.client.send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get"}}`)
		synctest.Wait()
		start := time.Now()
		if w.stop(); time.Since(start) > 5*time.Second {
			t.Errorf("stopping took %v", time.Since(start))
		}
	})
}

func TestMalformedFramesGetAnErrorAndTheConnectionLives(t *testing.T) {
	w := connect(t, setup{})
	w.runs(0, "get", "{}")
	for _, c := range [][]string{
		{`not json`, `"id":null`, "-32700"},
		{`{"id":1,"method":"ping"}`, `"id":1`, "-32600", "2.0"},
		{`{"jsonrpc":"1.0","method":"notifications/x"}`, `"id":null`, "-32600"},
		{`{"jsonrpc":"2.0","result":{}}`, `"id":null`, "-32600"},
		{`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}`, `"id":null`, "-32600"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","error":"x"}`, `"id":1`, "-32600"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","error":{"code":"x","message":""}}`, `"id":1`, "-32600"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`, `"id":1`, "-32600"},
		{`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"get","Name":"delete"}}`, `"id":2`, "-32600"},
		{toolCall(3, "get", `{"id":1,"id":2}`), `"id":3`, "-32600"},
		{`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"delete"}}`, `"id":null`, "needs an id"},
		{`[` + toolCall(4, "delete", "{}") + `,{"jsonrpc":"2.0","id":5,"method":"ping"}]`, `[{"jsonrpc":"2.0","id":4,"error"`, `"id":5,"error"`},
		{toolCall(6, "get", strings.Repeat("[", 50_000)+strings.Repeat("]", 50_000)), `"id":6`, "too_large"},
	} {
		w.client.send(c[0])
		w.client.expect(c[1:]...)
	}
	w.quiet()
	w.expectRows("get ok", "get invalid_request", "get invalid_request", "delete invalid_request", "delete invalid_request", "get too_large too_many_records")
}

func TestFramesPastTheCapFailOnlyTheirCall(t *testing.T) {
	w := connect(t, setup{})
	huge := `"` + strings.Repeat("z", wire.MaxFrame) + `"`
	w.passes(w.client, toolCall(1, "get", "{}"))
	w.server.send(`{"result":{"content":[{"type":"text","text":` + huge + `}]},"jsonrpc":"2.0","id":1}`)
	w.client.expect(`"id":1`, `"isError":true`, "too_large")
	w.refuses(2, "get", `{"note":`+huge+`}`, "too_large")
	w.runs(3, "get", "{}")
	w.expectRows("get too_large", "get too_large", "get ok")
}

func TestStrayOutputGoesToStderrMasked(t *testing.T) {
	w := connect(t, setup{})
	w.server.send("shop v2 ready \x1b[2J for ana@example.org", `{"level":"info","password":"fig`+`-tree"}`)
	w.passes(w.client, toolCall(1, "get", "{}"))
	w.server.send(result(1, `{"value":NaN}`))
	w.client.expect(`"id":1`, "upstream_error")
	if got := w.stderr.String(); !strings.Contains(got, "shop v2 ready") || strings.ContainsAny(got, "@\x1b") || strings.Contains(got, "fig-tree") {
		t.Errorf("stderr is %q", got)
	}
}

func TestCallsPastTheCapInFlightAreRefused(t *testing.T) {
	w := connect(t, setup{})
	const inFlight = 4096
	for id := range inFlight {
		w.client.send(toolCall(id, "get", "{}"))
	}
	w.refuses(inFlight, "get", "{}", "rate_limited")
	for range inFlight {
		w.server.next()
	}
	w.passes(w.server, result(0, "{}"))
	w.runs(inFlight+1, "get", "{}")
	if got := len(w.rows()); got != inFlight+2 {
		t.Errorf("%d rows, want %d", got, inFlight+2)
	}
}

func TestMessagesReachTheServerInOrder(t *testing.T) {
	w := connect(t, setup{config: "rules: [{limit: none}]"})
	var lines []string
	for id := range 200 {
		lines = append(lines, []string{
			toolCall(id, "delete", "{}"), toolCall(id, "get", "{}"), fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`, id),
		}[id%3])
	}
	w.client.send(lines...)
	for _, line := range lines {
		w.server.expect(line)
	}
}

func TestLogNotification(t *testing.T) {
	const setLevel = `{"jsonrpc":"2.0","id":"l","method":"logging/setLevel","params":{"level":"%s"}}`
	t.Run("a server without logging", func(t *testing.T) {
		w := connect(t, setup{})
		w.passes(w.client, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}`)
		w.server.send(result(0, `{"capabilities":{"tools":{}}}`))
		w.client.expect(result(0, `{"capabilities":{"tools":{},"logging":{}}}`))
		w.runs(1, "get", "{}") // not asked yet

		w.client.send(fmt.Sprintf(setLevel, "error"))
		w.client.expect(result(`"l"`, "{}"))
		w.runs(2, "get", "{}")
		w.client.send(toolCall(3, "get", `{"id":"x"}`))
		w.client.expect(`"notifications/message"`, `"level":"error"`, `"logger":"decklog"`, `"tool":"get"`, `"outcome":"invalid_arguments"`)
		w.client.expect(`"id":3`)
	})
	t.Run("unasked on legacy only", func(t *testing.T) {
		w := connect(t, setup{config: "notify: true"})
		for _, c := range []struct {
			meta string
			logs bool
		}{{``, true}, {modernMeta, false}, {modernMeta + `,"io.modelcontextprotocol/logLevel":"info"`, true}} {
			w.passes(w.client, toolCall(1, "get", `{},"_meta":{`+c.meta+`}`))
			if w.server.send(result(1, "{}")); c.logs {
				w.client.expect(`"level":"info"`, `"outcome":"ok"`)
			}
			w.client.expect(result(1, "{}"))
		}
	})
	t.Run("off", func(t *testing.T) {
		w := connect(t, setup{config: "notify: false"})
		w.passes(w.client, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}`)
		w.passes(w.server, result(0, `{"capabilities":{}}`))
		w.passes(w.client, fmt.Sprintf(setLevel, "debug"))
		w.runs(1, "get", "{}")
	})
}

func TestOnlyHexOrAUUIDIsATraceID(t *testing.T) {
	w := connect(t, setup{})
	const trace = "0af7651916cd43dd8448eb211c80319c"
	w.runs(1, "get", `{},"_meta":{"traceparent":"00-`+trace+`-b7ad6b7169203331-01"}`)
	w.runs(2, "get", `{},"_meta":{"traceparent":"<script>"}`)
	if rows := w.rows(); rows[0].TraceID != trace || len(rows[1].TraceID) != 32 || strings.Contains(rows[1].TraceID, "script") {
		t.Errorf("the trace ids are %s and %s", rows[0].TraceID, rows[1].TraceID)
	}
}

package stdio_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":1}}`

func TestEveryRequestGetsExactlyOneAnswer(t *testing.T) {
	t.Run("the tool hangs and answers late", func(t *testing.T) {
		w := connect(t, setup{config: "rules: [{tool: delete, timeout: 50ms}]"})
		w.passes(w.client, toolCall(1, "delete", `{},"_meta":{"progressToken":"p"}`))
		w.client.expect(`"id":1`, `"isError":true`, "timeout")
		w.server.expect(wire.MethodCancelled, `"requestId":1`)
		w.server.send(progress, result(1, "{}"))
		w.quiet()
		w.expectTrail(w.expectRows("delete timeout")[0], "intent", "outcome unknown", "late succeeded")
	})
	t.Run("progress does not extend the timeout", func(t *testing.T) {
		w := connect(t, setup{config: "rules: [{timeout: 100ms}]"})
		w.passes(w.client, toolCall(1, "get", `{},"_meta":{"progressToken":"p"}`))
		testenv.Eventually(t, "the call times out", func() bool {
			w.server.send(progress)
			return strings.Contains(w.client.next(), "timeout")
		})
	})
	t.Run("the id of a timed-out call is used again", func(t *testing.T) {
		w := connect(t, setup{config: "rules: [{tool: delete, timeout: 10ms}]"})
		w.passes(w.client, toolCall(1, "delete", "{}"))
		w.client.expect("timeout")
		w.server.expect(wire.MethodCancelled)
		w.client.send(toolCall(1, "get", "{}"))
		alias := string(wire.Split([]byte(w.server.next())).ID)
		w.server.send(result(1, `{"old":1}`), result(alias, `{"new":1}`))
		w.client.expect(result(1, `{"new":1}`))
	})
	t.Run("the server dies", func(t *testing.T) {
		w := connect(t, setup{})
		w.passes(w.client, toolCall(1, "delete", "{}"))
		w.passes(w.client, `{"jsonrpc":"2.0","id":2,"method":"resources/list"}`)
		w.server.w.Close()
		w.client.expect(`"id":1`, "upstream_unavailable")
		w.client.expect(`"id":2`, "-32603")
		w.client.expect("EOF")
		w.expectTrail(w.expectRows("delete upstream_unavailable")[0], "intent", "outcome unknown")
	})
	t.Run("the client cancels, and gets none", func(t *testing.T) {
		w := connect(t, setup{})
		w.passes(w.client, toolCall(1, "delete", "{}"))
		w.passes(w.client, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"bored"}}`)
		w.server.send(result(1, "{}"))
		w.quiet()
		w.expectRows("delete cancelled")
	})
}

func TestAHungCallHoldsUpNoOther(t *testing.T) {
	w := connect(t, setup{})
	w.passes(w.client, toolCall(1, "delete", "{}"))
	w.runs(2, "get", "{}")
	w.expectRows("delete upstream_unavailable", "get ok")
}

func TestCallThatDoesNotWaitCostsNoGoroutine(t *testing.T) {
	const calls = 300
	w := connect(t, setup{config: "rules: [{limit: none}]"})
	w.runs(0, "get", "{}")
	before := runtime.NumGoroutine()
	for id := 1; id <= calls; id++ {
		w.passes(w.client, toolCall(id, "get", "{}"))
	}
	if added := runtime.NumGoroutine() - before; added > calls/10 {
		t.Errorf("%d calls in flight added %d goroutines", calls, added)
	}
}

func TestPipedCallsAreAnsweredBeforeTheServersInputCloses(t *testing.T) {
	w := connect(t, setup{})
	w.client.send(toolCall(1, "get", "{}"), toolCall(2, "delete", "{}"), toolCall(3, "get", "{}"))
	w.client.w.Close()
	for id := 1; id <= 3; id++ {
		w.server.expect(toolCall(id, []string{"delete", "get"}[id%2], "{}"))
	}
	for id := 1; id <= 3; id++ {
		w.passes(w.server, result(id, "{}"))
	}
	w.server.expect("EOF")
	w.expectRows("get ok", "delete ok", "get ok")
}

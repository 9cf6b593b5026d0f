package stdio_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/wire"
)

const address = "payroll@example.org"

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

// answers checks that a request reaches the server, and this result the client.
func (w *wiring) answers(id int, method, params, value string) {
	w.t.Helper()
	w.passes(w.client, request(id, method, params))
	w.passes(w.server, result(id, value))
}

// masks is answers for a result that must lose its address.
func (w *wiring) masks(id int, method, params, value string) {
	w.t.Helper()
	w.passes(w.client, request(id, method, params))
	w.server.send(result(id, value))
	if got := w.client.expect(`"result"`); strings.Contains(got, address) {
		w.t.Fatalf("%s gave %s", method, got)
	}
}

func (w *wiring) declines(id int, method, params string, code call.Code) string {
	w.t.Helper()
	w.client.send(request(id, method, params))
	return w.client.expect(fmt.Sprintf(`"id":%d,"error":{`, id), `"error":"`+string(code)+`"`)
}

func TestOnlyListsAndTheLifecycleLeaveNoRow(t *testing.T) {
	w := connect(t, setup{})
	w.handshake("2025-11-25")
	for i, method := range []string{"ping", "resources/list", "resources/templates/list", "prompts/list", "resources/unsubscribe", "logging/setLevel", "subscriptions/listen",
		"resources/read", "resources/subscribe", "prompts/get", "completion/complete", "get"} {
		w.answers(i+1, method, `{"uri":"x:1"}`, `{}`)
	}
	rows := w.expectRows("resources/read ok", "resources/subscribe ok", "prompts/get ok", "completion/complete ok", "get ok")
	if r := rows[4]; r.Method != r.Tool || r.Effect != call.Read || r.Server != "books" || string(r.Arguments.JSON()) != `{"uri":"x:1"}` {
		t.Errorf("the row is %s", r.AppendJSON(nil, true))
	}
}

func TestRulesApplyToOtherMethods(t *testing.T) {
	w := connect(t, setup{config: `
tools:
  "*": {effect: write}
  acme/purge: {effect: destructive}
  "prompts/*": {bodies: none}
rules:
  - {tool: books/resources/read, limit: {calls: 1}}
  - {tool: prompts/get, when: 'args.name == "hidden"', deny: true}
  - {tool: "completion/*", timeout: 10ms}
`})
	w.handshake("2025-11-25")
	setPaused(t, w, true)
	w.answers(1, "resources/read", `{"uri":"x:1"}`, `{}`)
	w.declines(2, "resources/read", `{"uri":"x:1"}`, call.RateLimited)
	w.declines(3, "acme/purge", `{}`, call.Paused)
	if text := w.declines(4, "prompts/get", `{"name":"hidden"}`, call.Denied); strings.Contains(text, "the tool") {
		t.Errorf("the refusal is %s", text)
	}
	w.passes(w.client, request(5, "completion/complete", `{}`))
	w.server.expect("notifications/cancelled")
	w.client.expect(`"id":5,"error":{`, `"error":"timeout"`)
	rows := w.expectRows("resources/read ok", "resources/read rate_limited", "acme/purge paused", "prompts/get denied", "completion/complete timeout")
	if kept := string(rows[3].Arguments.JSON()); strings.HasPrefix(kept, "{") || fmt.Sprint(rows[3].Records) != "[prompt:hidden]" {
		t.Errorf("the row kept %s and %v", kept, rows[3].Records)
	}
}

func TestAmbiguousMethodCallsAreRefused(t *testing.T) {
	w := connect(t, setup{config: `tools: {"*": {effect: write}, acme/purge: {effect: destructive}, wipe: {effect: write}}`})
	w.declines(1, "resources/read", `{"uri":"x:1","URI":"x:2"}`, call.InvalidRequest)
	w.declines(2, "resources/read", `["x:2"]`, call.InvalidRequest)
	w.declines(3, "Tools/Call", `{"name":"delete"}`, call.InvalidRequest)
	w.declines(4, "Tasks/List", `{}`, call.InvalidRequest)
	for _, method := range []string{"tasks/cancel", "acme/purge", "wipe"} {
		noID := fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":{"taskId":"1"}}`, method)
		for _, line := range []string{noID, "[" + noID + "]"} {
			w.client.send(line)
			w.client.expect("needs an id")
		}
	}
	w.passes(w.client, `{"jsonrpc":"2.0","method":"acme/hello"}`)
	w.quiet()
}

func TestWhatAToolSaysBesideItsResultIsMaskedToo(t *testing.T) {
	w := connect(t, setup{config: "rules: [{tool: get, mask_result: all}]"})
	asides := []string{
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"a1b2c3d4e5f6a7b8","progress":1,"message":"mailing %s"}}`,
		`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":{"line":"mailing %s"}}}`,
		`{"jsonrpc":"2.0","id":"s","method":"sampling/createMessage","params":{"maxTokens":100,"messages":[{"role":"user","content":{"type":"text","text":"mailing %s"}}]}}`,
	}
	w.passes(w.server, fmt.Sprintf(asides[1], address)) // no masked call has been made
	w.passes(w.client, toolCall(1, "get", "{}"))
	for _, aside := range asides {
		w.server.send(fmt.Sprintf(aside, address))
		w.client.expect(fmt.Sprintf(aside, "[email]"))
	}
	w.passes(w.server, result(1, `{"content":[]}`))
}

func TestToolThatIsNamedLikeAMethodSharesNothingWithIt(t *testing.T) {
	w := connect(t, setup{config: "unknown_tools: forward\nrules: [{tool: prompts/get, approval: {wait: 0s}}]"})
	w.offer(`{"name":"resources/read","annotations":{"destructiveHint":true}}`)
	pending := w.declines(1, "prompts/get", `{"name":"p"}`, call.ApprovalPending)
	id := wire.String(wire.Get([]byte(pending), "error", "data", "approval_id"))
	_, err := w.engine.Guard.Approvals.Decide(t.Context(), "default", id, approval.Decision{Approve: true, By: "operator"})
	must(t, err)
	w.refuses(2, "prompts/get", `{"name":"p"}`, "approval_pending")
	w.answers(3, "prompts/get", `{"name":"p"}`, `{}`)

	setPaused(t, w, true)
	w.refuses(4, "resources/read", `{}`, "paused")
	w.answers(5, "resources/read", `{}`, `{}`)
}

func TestHeldCallInABatchCanBeCancelled(t *testing.T) {
	w := connect(t, setup{config: "rules: [{tool: prompts/get, approval: {wait: 1h}}]"})
	read := request(2, "resources/read", `{}`)
	w.client.send("["+request(1, "prompts/get", `{}`)+","+read+"]", string(wire.Cancellation(wire.ID("1"), "").Raw))
	w.server.expect("[" + read + "]")
	w.passes(w.server, "["+result(2, `{}`)+"]")
	w.expectRows("prompts/get cancelled", "resources/read ok")
}

func (w *wiring) startsTask(id int, task string) {
	w.t.Helper()
	w.answers(id, "tools/call", `{"name":"delete","arguments":{"id":1},"task":{}}`, `{"task":{"taskId":"`+task+`","status":"working"}}`)
}

func taskStatus(task, status string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/tasks/status","params":{"taskId":%q,"status":%q}}`, task, status)
}

func TestTasksOutcomeReachesTheLogAndTheTrail(t *testing.T) {
	w := connect(t, setup{config: "rules: [{limit: {calls: 6}}]"}) // which only the starts use up
	for i, task := range []string{"result", "get", "cancel", "notice", "never"} {
		w.startsTask(i+1, task)
	}
	w.passes(w.client, request(6, "tools/call", `{"name":"delete","task":{}}`))
	w.server.send(taskStatus("early", "completed"), taskStatus("foreign", "completed"), result(6, `{"task":{"taskId":"early"}}`))
	w.client.expect(taskStatus("early", "completed"))
	w.client.expect(`"id":6`)

	setPaused(t, w, true)
	w.answers(7, "tasks/get", `{"taskId":"result"}`, `{"status":"working"}`)
	w.answers(8, "tasks/get", `{"taskId":"result"}`, `{"status":"completed"}`)
	w.passes(w.client, request(9, "tasks/result", `{"taskId":"result"}`))
	w.server.send(result(9, `{"content":[],"isError":true}`))
	w.client.expect("decklog call id")
	w.answers(10, "tasks/get", `{"taskId":"get"}`, `{"status":"cancelled"}`)
	w.answers(11, "tasks/cancel", `{"taskId":"cancel"}`, `{"status":"cancelled"}`)
	w.passes(w.server, taskStatus("notice", "failed"))
	w.passes(w.server, taskStatus("notice", "failed"))
	w.declines(12, "tasks/update", `{"taskId":"never"}`, call.Paused)
	w.passes(w.client, request(13, "tasks/result", `{"taskId":"never"}`))
	w.server.send(string(wire.Error(wire.ID("13"), wire.CodeInvalidParams, "it has expired").Raw))
	w.client.expect("it has expired")

	rows := w.expectRows("delete ok", "delete ok", "delete ok", "delete ok", "delete ok", "delete ok", "notifications/tasks/status ok",
		"tasks/get ok", "tasks/get ok", "tasks/result tool_error", "tasks/get cancelled", "tasks/cancel ok", "notifications/tasks/status tool_error",
		"tasks/update paused", "tasks/result upstream_error")
	for i, late := range [][]string{{"late succeeded", "late failed"}, {"late failed"}, {"late failed"}, {"late failed"}, nil, {"late succeeded"}} {
		w.expectTrail(rows[i], append([]string{"intent", "outcome unknown"}, late...)...)
	}
	if rows[7].ResultType != "task" || rows[8].ResultType != "" || rows[9].Continues != rows[0].ID {
		t.Errorf("the rows are %+v, %+v and %+v", rows[7], rows[8], rows[9])
	}
}

func TestTaskKeepsItsRulesAcrossARestart(t *testing.T) {
	const bodies = "tools: {delete: {bodies: none}}\n"
	w := connect(t, setup{config: bodies + "rules: [{tool: delete, when: args.id == 1, mask_result: all}]"})
	w.startsTask(1, "t")
	w.stop()

	w = connect(t, setup{home: w.home, config: bodies + "rules: [{tool: tasks/cancel, deny: true}, {when: args.id == 2, deny: true}]"})
	w.masks(1, "tasks/result", `{"taskId":"t"}`, `{"content":[{"type":"text","text":"`+address+`"}]}`)
	w.declines(2, "tasks/cancel", `{"taskId":"t"}`, call.Denied)
	w.stop()

	w = connect(t, setup{home: w.home, config: "rules: [{tool: delete, deny: true}]"})
	w.declines(1, "tasks/result", `{"taskId":"t"}`, call.Denied)
	w.stop()

	w = connect(t, setup{home: w.home, config: "rules: []", origin: "another server"})
	w.declines(1, "tasks/result", `{"taskId":"t"}`, call.InvalidArguments)
	rows := w.expectRows("delete ok", "tasks/result ok", "tasks/cancel denied", "tasks/result denied", "tasks/result invalid_arguments")
	w.expectTrail(rows[0], "intent", "outcome unknown", "late succeeded")
	if kept := string(rows[1].Result.JSON()); strings.Contains(kept, "content") {
		t.Errorf("the row kept %s", kept)
	}
}

func TestADestructiveMethodHasTheBuiltInLimit(t *testing.T) {
	w := connect(t, setup{config: "tools: {acme/purge: {effect: destructive}}"})
	for id := range 60 {
		w.answers(id, "acme/purge", `{}`, `{}`)
	}
	w.declines(60, "acme/purge", `{}`, call.RateLimited)
}

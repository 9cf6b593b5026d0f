package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wire"
)

const readOne = `{"uri":"x:1"}`

func TestEveryRequestThatReturnsDataIsGuarded(t *testing.T) {
	s := setup{
		server: `profiles: {tools: {tools: ["*", "shop/*"]}, reader: {tools: [get, resources/read]}}`,
		config: `rules: [{effect: read, mask_result: all}, {tool: "resources/*", when: 'args.uri == "x:2"', deny: Not that one.}]`,
	}
	eachOffice(t, s, func(t *testing.T, r *rig, visit func(path, key string) visitor) {
		key := r.key("default", call.ScopeRead)
		reader, writer := visit("/mcp/shop", key), visit("/mcp/shop", r.key("default", call.ScopeWrite))
		tools, named := visit("/mcp/shop/tools", key), visit("/mcp/shop/reader", key)
		var want []string
		for _, method := range []string{wire.MethodRead, wire.MethodPrompt, wire.MethodComplete, "acme/dump"} {
			holds(t, reader.ask(method, readOne).expect(http.StatusOK, `"contents"`), address, false)
			writer.ask(method, readOne).expect(http.StatusOK, `"error":{"code"`, `"error":"forbidden"`)
			tools.ask(method, readOne).expect(http.StatusOK, "-32601")
			want = append(want, method+" ok 200", method+" forbidden 200", method+" unknown_tool 200")
		}
		reader.ask(wire.MethodRead, `{"uri":"x:2"}`).expect(http.StatusOK, "Not that one.")
		named.ask(wire.MethodRead, readOne).expect(http.StatusOK, `"contents"`)
		named.ask(wire.MethodPrompt, readOne).expect(http.StatusOK, "-32601")

		reader.ask(wire.MethodListResources, "{}").expect(http.StatusOK, "salaries")
		writer.ask(wire.MethodListResources, "{}").expect(http.StatusOK, `"resources":[]`)
		tools.ask(wire.MethodListResources, "{}").expect(http.StatusOK, `"resources":[]`)

		for _, row := range r.expectRows(append(want, "resources/read denied 200", "resources/read ok 200", "prompts/get unknown_tool 200")...) {
			same(t, row.Method+" "+string(row.Effect), row.Tool+" read")
		}
	})
}

func TestProfileThatNamesAToolAllowsNoMethodOfThatName(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", wire.TypeJSON)
		_, _ = w.Write(wire.Result(wire.Split(body).ID, []byte(`{"tools":[{"name":"resources/read"}]}`)).Raw)
	}))
	defer server.Close()
	r := start(t, setup{upstream: server.URL, server: "profiles: {p: {tools: [resources/read]}}"})
	v := visitor{client: r.client("/mcp/shop/p")}
	v.ask(wire.MethodCall, `{"name":"resources/read"}`).expect(http.StatusOK, `"result"`)
	v.ask(wire.MethodRead, readOne).expect(http.StatusOK, "-32601")
	rows := r.expectRows("resources/read ok 200", "resources/read unknown_tool 200")
	same(t, rows[0].MethodName()+" "+string(rows[0].Effect), "tools/call destructive")
}

func TestCallerWithNoScopeForAServerOpensNothing(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	c := r.client("/mcp/shop").as(r.key("default", call.ScopeLogs|call.ScopeApprove|call.ScopeAdmin))
	for _, body := range []string{initialize, listTools, "[" + listTools + "]", `{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{` + modernMeta + `}}`} {
		c.post(body).expect(http.StatusForbidden, "scope")
	}
	c.do(http.MethodGet, "").expect(http.StatusForbidden)
	visitor{client: c}.ask(wire.MethodRead, readOne).expect(http.StatusOK, `"error":"forbidden"`)
	for _, body := range []string{legacyCall(1, "delete", "{}"), modernCall(1, "get", "{}"), modernCall(1, "absent", "{}")} {
		c.post(body).expect(http.StatusOK, `"error":"forbidden"`, "no scope for this server")
	}
	c.post(legacyCall(1, "get", `{},"name":"get"`)).expect(http.StatusBadRequest)
	server.expectNothing()
	if server.sessions.Load()+server.listings.Load() != 0 {
		t.Error("the server was reached")
	}
	const unknown = "(unknown) forbidden 200"
	r.expectRows("resources/read forbidden 200", unknown, unknown, unknown, "(unknown) invalid_request 400")
}

func TestRowNamesThePinnedToolOfACallerWithNoScope(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	server.answerCall(r.client("/mcp/shop").as(r.key("default", call.ScopeRead)), modernCall(1, "get", "{}"))
	r.client("/mcp/shop").as(r.key("default", call.ScopeLogs)).post(modernCall(1, "get", "{}")).expect(http.StatusOK, "no scope")
	r.expectRows("get ok 200", "get forbidden 200")
}

func TestEachCallInABatchIsGuarded(t *testing.T) {
	r, server := scripted(t, setup{config: "rules: [{tool: prompts/get, deny: true}, {mask_result: all}]"})
	const (
		read   = `{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"x:1"}}`
		prompt = `{"jsonrpc":"2.0","id":2,"method":"prompts/get","params":{"name":"p"}}`
	)
	for _, c := range []client{r.client("/mcp/shop").session(), r.client("/mcp/shop")} {
		p := c.post("[" + read + "," + prompt + "]")
		v := server.next()
		same(t, string(v.Raw), "["+read+"]")
		v.reply(http.StatusOK, "["+result(1, address)+"]")
		holds(t, p.expect(http.StatusOK, `[{"jsonrpc"`, `"error":"denied"`, `"id":1,"result"`), address, false)
	}
	// The answer to the read would pass for the ping's.
	r.client("/mcp/shop").post(`[{"jsonrpc":"2.0","id":"1.0","method":"ping"},`+read+"]").expect(http.StatusBadRequest, "an id of its own")
	server.expectNothing()
	r.expectRows("resources/read ok 200", "prompts/get denied 200", "resources/read ok 200", "prompts/get denied 200", "resources/read invalid_request 400")
}

const startTask, taskOne = `{"name":"delete","arguments":{},"task":{}}`, `{"taskId":"1"}`

func TestTaskIsBoundToItsCaller(t *testing.T) {
	s := setup{server: "profiles: {ro: {read_only: true}, few: {tools: [get]}}", config: "rules: [{tool: delete, mask_result: all}]"}
	eachOffice(t, s, func(t *testing.T, r *rig, visit func(path, key string) visitor) {
		key := r.key("default", call.ScopeDestructive) // which needs no read for its own task
		owner, other := visit("/mcp/shop", key), visit("/mcp/shop", r.key("default", call.AllScopes))
		owner.ask(wire.MethodCall, startTask).expect(http.StatusOK, `"taskId":"1"`)

		for _, method := range []string{wire.MethodTaskGet, wire.MethodTaskUpdate, wire.MethodTaskCancel} {
			other.ask(method, taskOne).expect(http.StatusOK, "no such task")
		}
		text, noResult := "no such task", "tasks/result invalid_arguments 200"
		if other.modern {
			text, noResult = "-32601", "tasks/result invalid_request 200"
		}
		other.ask(wire.MethodTaskResult, taskOne).expect(http.StatusOK, text)
		other.ask(wire.MethodListTasks, "{}").expect(http.StatusOK, `"tasks":[]`)
		visit("/mcp/shop/ro", key).ask(wire.MethodTaskGet, taskOne).expect(http.StatusOK, `"error":"read_only"`)
		visit("/mcp/shop/few", key).ask(wire.MethodTaskGet, taskOne).expect(http.StatusOK, "no such task")

		holds(t, owner.ask(wire.MethodListTasks, "{}").expect(http.StatusOK, `"taskId":"1"`), address, false)
		holds(t, owner.ask(wire.MethodTaskGet, taskOne).expect(http.StatusOK, "completed"), address, false)
		holds(t, visit("/mcp/shop", key).ask(wire.MethodTaskResult, taskOne).expect(http.StatusOK, `"content"`), address, false)

		r.awaitTrail(r.awaitRows(1)[0], "intent delete", "outcome delete unknown", "late delete succeeded")
		rows := r.expectRows("delete ok 200",
			"tasks/get invalid_arguments 200", "tasks/update invalid_arguments 200", "tasks/cancel invalid_arguments 200", noResult,
			"tasks/get read_only 200", "tasks/get invalid_arguments 200", "tasks/get ok 200", "tasks/result ok 200")
		same(t, rows[1].Continues, "")
		same(t, rows[8].Continues+" "+strings.Join(rows[8].Records, " "), rows[0].ID+" task:1")
	})
}

func TestTasksOfTheSameIDInTwoProcessesStayApart(t *testing.T) {
	t.Parallel()
	r := start(t, setup{auth: "keys", child: "office"})
	first, second := r.client("/mcp/shop").as(r.key("default", call.AllScopes)), r.client("/mcp/shop").as(r.key("default", call.AllScopes))
	owners := []visitor{{first, true}, {first.session(), false}, {second.session(), false}, {second, false}}
	for _, v := range owners {
		v.ask(wire.MethodCall, startTask).expect(http.StatusOK, `"taskId":"1"`)
	}
	for _, v := range owners {
		v.ask(wire.MethodTaskGet, taskOne).expect(http.StatusOK, "completed")
	}
	visitor{second, true}.ask(wire.MethodTaskGet, taskOne).expect(http.StatusOK, "no such task")
	visitor{first, false}.ask(wire.MethodTaskGet, taskOne).expect(http.StatusOK, "no such task")
}

func TestNotificationsReachOnlyThoseWhoMayAsk(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", config: "rules: [{tool: delete, mask_result: all}]"})
	owner := visitor{r.client("/mcp/shop").as(r.key("default", call.AllScopes)), true}
	other := visitor{r.client("/mcp/shop").as(r.key("default", call.ScopeWrite)), true}
	p := owner.ask(wire.MethodCall, startTask)
	server.next().reply(http.StatusOK, `{"jsonrpc":"2.0","id":1,"result":{"resultType":"task","taskId":"1","status":"working"}}`)
	p.expect(http.StatusOK)

	const events = `data: {"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"1","status":"completed","result":{"isError":true,"content":[{"type":"text","text":"` + address + `"}]}}}` + "\n\n" +
		`data: {"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"x:1"}}` + "\n\n" +
		`data: {"jsonrpc":"2.0","id":1,"result":{}}` + "\n\n"
	for _, v := range []visitor{other, owner} {
		p := v.ask(wire.MethodListen, `{"notifications":{"taskIds":["1"],"resourceSubscriptions":["x:1"]}}`)
		server.next().stream(events).end()
		heard, may := p.expect(http.StatusOK), v.header.Get("Authorization") == owner.header.Get("Authorization")
		holds(t, heard, "notifications/tasks", may)
		holds(t, heard, "x:1", may)
		holds(t, heard, address, false)
	}
	r.awaitTrail(r.awaitRows(1)[0], "intent delete", "outcome delete unknown", "late delete failed")
	rows := r.expectRows("delete ok 200", "notifications/tasks tool_error 0")
	same(t, rows[1].KeyID+rows[1].Continues, rows[0].KeyID+rows[0].ID)
}

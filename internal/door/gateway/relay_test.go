package gateway_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wire"
)

func scripted(t *testing.T, s setup) (*rig, *script) {
	t.Parallel()
	server := newScript(t)
	s.upstream = server.URL
	return start(t, s), server
}

func TestJSONPassesByteForByteWithoutTheCallersCredential(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: "headers: {X-Upstream: its-own}"})
	c := r.client("/mcp/shop").as(r.key("default", call.ScopeRead)).with("Cookie", "a=b").with("X-Request-Id", "abcdef0123456789")
	request := strings.Replace(modernCall(1, "get", `{ "id": 9007199254741235 }`), ",", " ,\n", 1)
	p := c.post(request)
	v := server.next()
	same(t, string(v.Raw), request)
	same(t, v.r.Header.Get("Authorization")+v.r.Header.Get("Cookie")+v.r.Header.Get("X-Upstream")+" "+v.r.Header.Get(wire.HeaderName), "its-own get")
	answer := "{\"result\": {\"new\":1.50,\n\"content\":[]}, \"id\":1,\"jsonrpc\":\"2.0\"}\n"
	v.w.Header().Set("Set-Cookie", "c=d")
	v.reply(http.StatusOK, answer)
	same(t, p.expect(http.StatusOK), answer)
	same(t, p.resp.Header.Get("Set-Cookie"), "")
	row := r.expectRows("get ok 200")[0]
	if row.KeyID == "" || row.TraceID != "abcdef0123456789" || row.ResultBytes != int64(len(answer)) {
		t.Errorf("row: %+v", row)
	}
}

func TestEachEventIsFlushedAsItCame(t *testing.T) {
	r, server := scripted(t, setup{})
	p := r.client("/mcp/shop").post(modernCall(1, "get", "{}"))
	v := server.next()
	for _, event := range []string{
		": hello\r\n\r\n",
		"data:{\"jsonrpc\":\"2.0\",\ndata: \"method\":\"notifications/progress\",\"params\":{}}\n\n",
		"event: message\ndata: " + result(1, strings.Repeat("x", 90_000)) + "\n\n",
	} {
		for piece := range slices.Chunk([]byte(event), 4096) {
			v.stream(string(piece))
		}
		same(t, p.event(), event)
	}
	r.expectRows("get ok 200")
}

func TestOverlappingIDsDoNotCross(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop").session()
	p1 := c.post(legacyCall(1, "get", `{"id":1}`))
	v1 := server.next()
	p2 := c.post(legacyCall(1, "get", `{"id":2}`))
	v2 := server.next()
	if string(v1.ID) != "1" || string(v2.ID) == "1" {
		t.Fatalf("the server got the ids %s and %s", v1.ID, v2.ID)
	}
	v2.reply(http.StatusOK, result(v2.ID, "second"))
	same(t, p2.expect(http.StatusOK), result(1, "second"))
	v1.reply(http.StatusOK, result(v1.ID, "first"))
	same(t, p1.expect(http.StatusOK), result(1, "first"))
	same(t, r.expectRows("get ok 200", "get ok 200")[0].Client, "tester")
}

func TestEveryKindOfFailedReplyHasARow(t *testing.T) {
	r, server := scripted(t, setup{})
	elsewhere := newScript(t)
	const wrongEra = `{"jsonrpc":"2.0","id":null,"error":{"code":-32022,"message":"no"}}`
	var rows []string
	for _, c := range []struct {
		answer    func(*visit)
		status    int
		part, row string
	}{
		{func(v *visit) { v.reply(200, `{"jsonrpc":"2.0","id":1,"result":{"isError":true}}`) }, 200, "decklog call id", "tool_error 200"},
		{func(v *visit) { v.reply(400, wrongEra) }, 400, wrongEra, "upstream_error 400"},
		{func(v *visit) { v.reply(400, "no session") }, 400, "no session", "upstream_error 400"},
		{func(v *visit) { v.reply(200, "<html>") }, 200, "not valid JSON-RPC", "upstream_error 200"},
		{func(v *visit) { v.reply(202, "") }, 200, "not valid JSON-RPC", "upstream_error 200"},
		{func(v *visit) { v.reply(503, "busy") }, 200, "went away", "upstream_unavailable 200"},
		{func(v *visit) { v.reply(401, "") }, 200, "did not run", "upstream_unavailable 401"},
		{func(v *visit) { v.w.Header().Set("Location", elsewhere.URL); v.reply(307, "") }, 200, "did not run", "upstream_unavailable 307"},
		{func(v *visit) { v.stream(":\n\n").end() }, 200, "went away", "upstream_unavailable 200"},
		{func(v *visit) { v.stream("data: {\"id\":1,\"result\":{]}\n\n") }, 200, "not valid JSON-RPC", "upstream_error 200"},
		{func(v *visit) { v.w.Header().Set("Content-Length", "99999999"); v.reply(200, "{") }, 200, "larger than", "too_large 200"},
	} {
		p := r.client("/mcp/shop").post(modernCall(1, "get", "{}"))
		c.answer(server.next())
		p.expect(c.status, c.part)
		rows = append(rows, "get "+c.row)
	}
	elsewhere.expectNothing()
	r.expectRows(rows...)
}

func TestDownServerIsUnavailableAndRecovers(t *testing.T) {
	t.Parallel()
	// The port stays ours, and every connection to it is dropped until the server is up.
	server := &script{t: t, visits: make(chan *visit, 1)}
	server.Server = httptest.NewUnstartedServer(server)
	up := make(chan struct{})
	server.Config.ConnState = func(c net.Conn, _ http.ConnState) {
		select {
		case <-up:
		default:
			c.Close()
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	r := start(t, setup{upstream: server.URL, auth: "keys"})
	c := r.client("/mcp/shop").as(r.key("default", call.ScopeRead))
	var rows []string
	for range 6 {
		c.post(modernCall(1, "get", "{}")).expect(http.StatusOK, `"isError":true`, "upstream_unavailable")
		rows = append(rows, "(unknown) upstream_unavailable 200")
	}
	c.post(initialize).expect(http.StatusBadGateway, "unavailable")
	close(up)
	p := c.post(modernCall(1, "get", "{}"))
	server.next().reply(http.StatusOK, result(1, "back"))
	p.expect(http.StatusOK, "back")
	r.expectRows(append(rows, "get ok 200")...)
	if n := strings.Count(r.stderr.String(), "the server is unavailable"); n != 1 {
		t.Errorf("the operator was told %d times", n)
	}
}

func TestAmbiguousRequestsNeverReachTheServer(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop")
	c.with(wire.HeaderName, "get").post(modernCall(1, "delete", "{}")).expect(400, "-32020")
	c.with("Mcp-Param-Id", "2").post(modernCall(1, "delete", `{"id":1}`)).expect(400, "-32020")
	c.with(wire.HeaderMethod, "tools/call").post(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{`+modernMeta+`}}`).expect(400, "-32020")
	c.post(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get"}}`).expect(400, "needs an id")
	c.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","Name":"delete"}}`).expect(400, "only by case")
	c.post("["+listTools+","+legacyCall(2, "delete", "{}")+"]").expect(400, `"id":"l"`, `"id":2`)
	c.post(`{"jsonrpc":`).expect(400, "-32700")
	c.post("").expect(400, "-32700")
	server.expectNothing()
	r.expectRows("delete invalid_request 400", "delete invalid_request 400", "get invalid_request 400", "get invalid_request 400", "delete invalid_request 400")
}

func TestBatchPassesAndItsListIsNarrowed(t *testing.T) {
	r, server := scripted(t, setup{server: "profiles: {few: {tools: [get]}}"})
	batch := "[ " + listTools + `, {"jsonrpc":"2.0","method":"notifications/x"}]`
	p := r.client("/mcp/shop/few").session().post(batch)
	v := server.next()
	same(t, string(v.Raw), batch)
	v.reply(http.StatusOK, `[{"jsonrpc":"2.0","id":"l","result":`+tools+`}]`)
	holds(t, p.expect(http.StatusOK, `[{"jsonrpc"`, `"get"`), "delete", false)
}

func TestBatchThatIsHalfAnsweredKeepsBothHalves(t *testing.T) {
	r, server := scripted(t, setup{})
	p := r.client("/mcp/shop").session().post(`[{"jsonrpc":"2.0","id":3,"method":"x"},{"jsonrpc":"2.0","id":4,"method":"x"}]`)
	server.next().reply(http.StatusOK, "["+result(3, "three")+"]")
	p.expect(http.StatusOK, "["+result(3, "three")+`,{"jsonrpc":"2.0","id":4,"error"`)
}

func TestInitializeWithNoIDOpensNothing(t *testing.T) {
	r, server := scripted(t, setup{})
	c := r.client("/mcp/shop")
	c.post(`{"jsonrpc":"2.0","method":"initialize"}`).expect(http.StatusOK)
	p := c.post(legacyCall(1, "get", "{}"))
	v := server.next()
	same(t, v.Method+v.r.Header.Get(wire.HeaderSession), wire.MethodCall)
	v.reply(http.StatusOK, result(1, "x"))
	p.expect(http.StatusOK)
}

func TestLogNotificationComesOnlyWhenAskedFor(t *testing.T) {
	r, server := scripted(t, setup{})
	r.client("/mcp/shop").post(initialize).expect(http.StatusOK, `"logging":{}`)
	c := r.client("/mcp/shop").session()
	get := func(c client) string {
		p := c.post(legacyCall(1, "get", "{}"))
		server.next().reply(http.StatusOK, result(1, "x"))
		return p.expect(http.StatusOK)
	}
	same(t, get(c), result(1, "x"))
	c.post(`{"jsonrpc":"2.0","id":2,"method":"logging/setLevel","params":{"level":"info"}}`).expect(http.StatusOK, `"result":{}`)
	notification, answer, _ := strings.Cut(get(c), "\n\n")
	holds(t, notification, `"logger":"decklog"`, true)
	same(t, answer, "event: message\ndata: "+result(1, "x")+"\n\n")
	same(t, get(c.with("Accept", "application/json")), result(1, "x"))
}

package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wire"
)

// plain leaves out every header that a script may not know of.
func (c client) plain() client {
	c.header = c.header.Clone()
	for _, name := range []string{"Accept", wire.HeaderVersion, wire.HeaderMethod, wire.HeaderName} {
		c.header[name] = nil
	}
	return c
}

func TestPlainScriptFaresAsItWouldDirectly(t *testing.T) {
	r, server := scripted(t, setup{})
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	c := r.client("/mcp/shop").plain().with("Traceparent", parent).with("Tracestate", "a=b")
	for _, body := range []string{legacyCall(1, "get", "{}"), modernCall(1, "delete", `{"id":1}`)} {
		p := c.post(body)
		v := server.next()
		h := v.r.Header
		same(t, h.Get("Accept")+h.Get(wire.HeaderVersion)+h.Get(wire.HeaderName)+h.Get("Traceparent")+h.Get("Tracestate"), parent+"a=b")
		v.reply(http.StatusOK, result(1, "x"))
		same(t, p.expect(http.StatusOK), result(1, "x"))
	}
	c.with(wire.HeaderName, "get").post(modernCall(1, "delete", "{}")).expect(http.StatusBadRequest, "-32020")
	r.client("/mcp").plain().post(legacyCall(1, "logs_list", `{"cursor":null,"limit":1000}`)).expect(http.StatusOK, "next_cursor")
	rows := r.expectRows("get ok 200", "delete ok 200", "delete invalid_request 400", "logs_list ok 200")
	same(t, rows[0].TraceID, strings.Split(parent, "-")[1])
}

func TestMissingSessionIsNotBlamedOnTheKeysScopes(t *testing.T) {
	t.Parallel()
	const rejection = `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"no session"}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, rejection, "null")
	}))
	defer server.Close()
	r := start(t, setup{auth: "keys", upstream: server.URL})
	p := r.client("/mcp/shop").as(r.key("default", call.ScopeRead)).post(legacyCall(7, "get", "{}"))
	same(t, p.expect(http.StatusBadRequest), fmt.Sprintf(rejection, "7"))
	r.expectRows("(unknown) forbidden 400")
}

package gateway_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
)

func (r *rig) namedKey(name string, only ...string) (id, secret string) {
	r.t.Helper()
	k, secret := access.NewKey("default", name, call.AllScopes, 0)
	k.Only = only
	must(r.t, r.engine.Store.CreateKey(r.t.Context(), k, "tester"))
	return k.ID, secret
}

func TestABoundKeyCannotLeaveItsProfile(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: "profiles: {safe: {read_only: true}, safer: {tools: [get]}, all: {}}"})
	_, bound := r.namedKey("support", "shop/safe", "mail")
	for _, path := range []string{"/mcp/shop", "/mcp/shop/", "/mcp/shop/all", "/mcp/shop/safer", "/mcp/shop/safe/../all", "/mcp/shop%2Fsafe", "/mcp/nothing"} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			r.client(path).as(bound).do(method, modernCall(1, "delete", "{}")).expect(http.StatusNotFound, "no such server or profile")
		}
	}
	r.client("/mcp/shop").as(bound).post(initialize).expect(http.StatusNotFound, "only for /mcp/shop/safe, /mcp/mail")
	r.client("/mcp/shop/safe/").as(bound).post(modernCall(1, "delete", "{}")).expect(http.StatusOK, "read_only")
	r.client("/mcp").as(bound).post(modernCall(1, "logs_list", "{}")).expect(http.StatusOK, `"items"`)
	server.expectNothing()

	for _, only := range [][]string{{"shop"}, {"*"}, nil} {
		_, secret := r.namedKey("agent", only...)
		for _, path := range []string{"/mcp/shop", "/mcp/shop/all"} {
			r.client(path).as(secret).post(listTools).expect(http.StatusOK, "delete")
		}
	}
}

func TestARuleOutlastsARenameAndARotation(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", config: "rules: [{key: intern, deny: Not for interns.}]"})
	id, renamed := r.namedKey("intern")
	_, err := r.engine.Store.RenameKey(t.Context(), "default", id, "staff", "tester")
	must(t, err)
	_, rotated := r.namedKey("staff")
	for _, secret := range []string{rotated, renamed} { // the new key makes the gate read both
		r.client("/mcp/shop").as(secret).post(modernCall(1, "delete", "{}")).expect(http.StatusOK, "Not for interns.")
	}
	server.expectNothing()
}

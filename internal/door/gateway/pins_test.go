package gateway_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
)

func TestScopesAndProfilesGoByThePinnedEffectToo(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: "profiles: {safe: {read_only: true}}"})
	_, err := r.engine.Store.SeeTools(t.Context(), "default", "shop", []admission.Definition{
		{Name: "get", Hash: "1", Effect: call.Write}, {Name: "delete", Hash: "2", Effect: call.Send},
	})
	must(t, err)
	safe := r.client("/mcp/shop/safe").as(r.key("default", call.AllScopes)).session()
	holds(t, safe.post(listTools).expect(http.StatusOK), `"get"`, false)
	safe.post(legacyCall(1, "get", "{}")).expect(http.StatusOK, "read-only")

	c := r.client("/mcp/shop").as(r.key("default", call.ScopeRead|call.ScopeWrite|call.ScopeDestructive))
	c.post(modernCall(1, "delete", "{}")).expect(http.StatusOK, "forbidden", `\"send\"`)
	server.expectNothing()
}

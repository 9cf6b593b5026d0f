package gateway_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

func TestAnotherWorkspaceFindsNothing(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: "profiles: {all: {}}"})
	r.client("/mcp/shop").as(r.key("default", call.ScopeRead)).post(modernCall(1, "delete", "{}")).expect(http.StatusOK, `"isError":true`, "forbidden")
	row := r.awaitRows(1)[0]

	stranger := r.key("other", call.AllScopes)
	missing := r.client("/mcp/nothing").as(stranger).post(initialize).expect(http.StatusNotFound)
	for _, path := range []string{"/mcp/shop", "/mcp/shop/all", "/mcp/shop/nothing"} {
		r.client(path).post(initialize).expect(http.StatusUnauthorized)
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete, http.MethodPut} {
			same(t, r.client(path).as(stranger).do(method, initialize).expect(http.StatusNotFound), missing)
		}
	}
	holds(t, r.client("/mcp").as(stranger).post(modernCall(1, "logs.list", "{}")).expect(http.StatusOK, `"items":[]`), row.ID, false)
	r.client("/mcp").as(r.key("default", call.ScopeLogs)).post(modernCall(1, "logs.list", "{}")).expect(http.StatusOK, row.ID)
	r.client("/mcp").as(r.key("default", call.ScopeRead)).post(legacyCall(1, "logs_list", "{}")).expect(http.StatusOK, "forbidden")
	server.expectNothing()
	r.expectRows("delete forbidden 200", "logs_list ok 200", "logs_list forbidden 200")
}

func TestProfileHidesAndRefuses(t *testing.T) {
	r, server := scripted(t, setup{server: "profiles: {few: {tools: [g*]}, safe: {read_only: true}}", config: "unknown_tools: forward"})
	for profile, refusal := range map[string]string{"few": "-32602", "safe": "read-only"} {
		c := r.client("/mcp/shop/" + profile).session()
		holds(t, c.post(listTools).expect(http.StatusOK, `"get"`), "delete", false)
		c.post(legacyCall(1, "delete", "{}")).expect(http.StatusOK, refusal)
		c.post(legacyCall(1, "propose", `{"tool":"delete"}`)).expect(http.StatusOK, refusal)
	}
	server.expectNothing()
	var got []string
	for _, row := range r.awaitRows(4) {
		got = append(got, row.Profile+" "+row.Tool+" "+string(row.Error))
	}
	slices.Sort(got)
	same(t, strings.Join(got, ", "), "few (unknown) unknown_tool, few delete unknown_tool, safe (unknown) read_only, safe delete read_only")
}

func TestChangedProfileAppliesToOpenSessions(t *testing.T) {
	r, server := scripted(t, setup{server: "profiles: {p: {}}"})
	c := r.client("/mcp/shop/p").session()
	c.post(listTools).expect(http.StatusOK, "delete")
	must(t, os.WriteFile(r.home.Config(), setup{upstream: server.URL, server: "profiles: {p: {tools: [get]}}"}.yaml(), 0o600))
	testenv.Eventually(t, "the tool is hidden", func() bool { return !strings.Contains(c.post(listTools).expect(http.StatusOK), "delete") })
}

const careful = "profiles: {careful: {propose: true}, few: {propose: true, tools: [get]}}"

func (c client) propose(arguments string) (id string) {
	c.t.Helper()
	body := c.post(modernCall(1, "propose", `{"tool":"delete","arguments":`+arguments+`}`)).expect(http.StatusOK, `"state":"pending"`)
	return wire.String(wire.Get([]byte(body), "result", "structuredContent", "approval_id"))
}

func (c client) apply(id string) *response {
	return c.post(modernCall(2, "apply", `{"approval_id":"`+id+`","confirm":true}`))
}

func TestApplyRunsTheStoredInputOnce(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: careful})
	c := r.client("/mcp/shop/careful").as(r.key("default", call.AllScopes))
	c.post(listTools).expect(http.StatusOK, `"delete"`, `"propose"`, `"apply"`)
	const input = `{"id": 7, "note": 9007199254741235}`
	id := c.propose(input)
	c.apply(id).expect(http.StatusOK, "approval_pending", id)
	r.decide(id, true)
	c.as(r.key("default", call.AllScopes)).apply(id).expect(http.StatusOK, "no such approval")
	server.expectNothing()

	p := c.apply(id)
	v := server.next()
	same(t, string(wire.Get(v.Params, "name"))+string(wire.Get(v.Params, "arguments")), `"delete"`+input)
	same(t, v.r.Header.Get(wire.HeaderName)+" "+v.r.Header.Get("Mcp-Param-Id"), "delete 7")
	v.reply(http.StatusOK, result(2, "gone"))
	same(t, p.expect(http.StatusOK), result(2, "gone"))
	c.apply(id).expect(http.StatusOK, "has been used")

	r.awaitTrail(r.awaitRows(5)[3], "intent delete", "outcome delete succeeded")
	rows := r.expectRows("propose ok 200", "delete approval_pending 200", "apply invalid_arguments 200", "delete ok 200", "delete approval_denied 200")
	for i, effect := range map[int]call.Effect{0: call.Read, 1: call.Destructive, 3: call.Destructive, 4: call.Destructive} {
		if rows[i].Effect != effect || rows[i].Changed() != (i == 3) || rows[i].Rule != "profile careful" || !slices.Contains(rows[i].Records, "tool:delete") || !slices.Contains(rows[i].Records, "approval:"+id) {
			t.Errorf("row %d has the effect %q and the records %q", i, rows[i].Effect, rows[i].Records)
		}
	}
	server.expectNothing()
}

func TestRacingAppliesSpendOneApproval(t *testing.T) {
	r, server := scripted(t, setup{server: careful})
	c := r.client("/mcp/shop/careful")
	id := c.propose("{}")
	r.decide(id, true)
	var applies []*response
	for range 8 {
		applies = append(applies, c.apply(id))
	}
	server.next().reply(http.StatusOK, result(2, "gone"))
	var all string
	for _, p := range applies {
		all += p.expect(http.StatusOK)
	}
	if strings.Count(all, "gone") != 1 || strings.Count(all, "has been used") != 7 {
		t.Errorf("the answers were %s", all)
	}
}

func TestProposeAndApplySkipNoGuard(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", server: careful,
		config: `rules: [{tool: delete, when: "has(args.unlucky)", deny: Unlucky.}, {tool: delete, approval: {auto: "true", wait: 0s}}]`})
	secret := r.key("default", call.AllScopes)
	c, few := r.client("/mcp/shop/careful").as(secret), r.client("/mcp/shop/few").as(secret)
	for arguments, refusal := range map[string]string{
		`{"tool":"delete","arguments":{"id":"1"}}`:     "invalid_arguments",
		`{"tool":"get","arguments":[]}`:                "invalid_arguments",
		`{"tool":"delete","arguments":{"unlucky":13}}`: "Unlucky.",
		`{"tool":"apply"}`:                             "unknown_tool",
		`{}`:                                           "invalid_arguments",
	} {
		c.post(modernCall(1, "propose", arguments)).expect(http.StatusOK, refusal)
	}
	c.as(r.key("default", call.ScopeRead)).post(modernCall(1, "propose", `{"tool":"delete"}`)).expect(http.StatusOK, "forbidden")
	c.post(modernCall(1, "delete", "{}")).expect(http.StatusOK, "approval_pending")
	c.apply(`\u0000`).expect(http.StatusOK, "no such approval")

	id := c.propose(`{"id":1}`)
	r.decide(id, true)
	few.apply(id).expect(http.StatusOK, "unknown_tool")
	r.decide(id, false)
	c.apply(id).expect(http.StatusOK, "A person denied")
	server.expectNothing()
}

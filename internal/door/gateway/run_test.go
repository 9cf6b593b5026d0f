package gateway_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
)

func (s *script) answerCall(c client, body string) {
	s.t.Helper()
	p := c.post(body)
	v := s.next()
	same(s.t, v.r.Header.Get("Decklog-Run"), "")
	v.reply(http.StatusOK, result(v.ID, "x"))
	p.expect(http.StatusOK)
}

func TestACallerNamesItsOwnRunAndNoOthers(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	c := r.client("/mcp/shop").as(r.key("default", call.AllScopes))
	other := c.as(r.key("default", call.AllScopes))
	const name = "8f14e45f-ceea-467f-a0e6-1b2c3d4e5f60"
	get := legacyCall(1, "get", "{}")
	server.answerCall(c.session().with("Decklog-Run", name), get)
	server.answerCall(c.with("Decklog-Run", name), modernCall(1, "get", "{}"))
	server.answerCall(other.with("Decklog-Run", name), modernCall(1, "get", "{}"))
	server.answerCall(c.session(), get)
	taken := r.awaitRows(4)
	server.answerCall(other.with("Decklog-Run", taken[3].RunID), modernCall(1, "get", "{}"))
	other.with("Decklog-Run", taken[0].RunID).post(modernCall(1, "get", "{}")).expect(http.StatusBadRequest, "Decklog-Run header")

	rows := r.expectRows("get ok 200", "get ok 200", "get ok 200", "get ok 200", "get ok 200", "get invalid_request 400")
	same(t, rows[0].RunID+" "+rows[1].RunID, strings.TrimSpace(strings.Repeat(name+"@"+rows[0].KeyID+" ", 2)))
	same(t, rows[2].RunID, name+"@"+rows[2].KeyID)
	same(t, rows[3].RunID, rows[3].Session)
	holds(t, rows[4].RunID, "@"+rows[2].KeyID, true)
	same(t, rows[5].RunID, rows[5].Session)
}

func TestACallerWithNoProjectIsToldHowToNameOne(t *testing.T) {
	r, server := scripted(t, setup{config: "use: project-only\n"})
	c, change := r.client("/mcp/shop"), modernCall(1, "delete", `{"path":"/work/shop/a"}`)
	c.post(change).expect(http.StatusOK, "Decklog-Project header", "(Rule: project-only/no-project)")
	server.answerCall(c.with("Decklog-Project", "/work/shop/"), change)
	c.with("Decklog-Project", "/work/sho").post(change).expect(http.StatusOK, "(Rule: project-only)")
	c.with("Decklog-Project", "shop").post(change).expect(http.StatusBadRequest, "absolute path")
	same(t, r.awaitRows(4)[1].Project, filepath.FromSlash("/work/shop"))
}

func TestTheProjectIsTheRootThatTheClientGave(t *testing.T) {
	r, server := scripted(t, setup{})
	const roots = `{"roots":[{"uri":"file:///work/my%20shop"},{"uri":"file:///work/other"}]}`
	answer := `{"jsonrpc":"2.0","id":"r","result":` + roots + `}`
	c := r.client("/mcp/shop").session()
	p := c.post(answer)
	v := server.next()
	same(t, string(v.Raw), answer)
	v.reply(http.StatusAccepted, "")
	p.expect(http.StatusAccepted)
	server.answerCall(c, legacyCall(1, "get", "{}"))
	server.answerCall(r.client("/mcp/shop"), modernCall(1, "get", `{},"inputResponses":{"where":`+roots+`}`))
	server.answerCall(r.client("/mcp/shop"), modernCall(1, "get", "{}"))
	rows := r.expectRows("get ok 200", "get ok 200", "get ok 200")
	same(t, rows[0].Project+"|"+rows[1].Project+"|"+rows[2].Project, "/work/my shop|/work/my shop|")
}

func TestARowNamesTheRuleThatRefusedOrHeldIt(t *testing.T) {
	r, server := scripted(t, setup{config: `rules:
  - {name: no sevens, tool: get, when: "args.id == 7", deny: true}
  - {name: ask first, tool: delete, approval: {wait: 0s}}
  - {tool: get, limit: {calls: 1}}`})
	c := r.client("/mcp/shop")
	c.post(modernCall(1, "get", `{"id":7}`)).expect(http.StatusOK)
	c.post(modernCall(1, "delete", "{}")).expect(http.StatusOK)
	r.decide(r.pending(), true)
	server.answerCall(c, modernCall(1, "delete", "{}"))
	server.answerCall(c, modernCall(1, "get", `{"id":1}`))
	c.post(modernCall(1, "get", `{"id":1}`)).expect(http.StatusOK)
	var rules []string
	for _, row := range r.expectRows("get denied 200", "delete approval_pending 200", "delete ok 200", "get ok 200", "get rate_limited 200") {
		rules = append(rules, row.Rule)
	}
	same(t, strings.Join(rules, "|"), "no sevens|ask first|ask first||decklog.yaml:7")
}

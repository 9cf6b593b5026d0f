package web

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestAToolsPageShowsNoOtherWorkspacesRules(t *testing.T) {
	s := newSite(t, "")
	cfg, err := config.Parse("decklog.yaml", []byte(`
servers:
  bank: {command: [bank], workspace: a}
  shop: {command: [shop], workspace: b}
rules:
  - {server: bank, timeout: 77s}
  - {tool: bank/wire, when: args.amount > 4242, deny: true}
  - {server: [bank, shop], tool: [bank/wire, refund], when: args.amount > 500, approval: true}
  - {key: key of a, deny: true}
  - {key: [key of a, key of b], limit: {calls: 9}}
  - {when: 'server == "bank"', approval: {auto: 'tool == "wire"'}}
`))
	must(t, err)
	rules, err := policy.New(cfg, policy.Overrides{})
	must(t, err)
	s.engine.Guard.Configure(guard.Settings{Config: cfg, Policy: rules})
	s.store(&calllog.Row{Workspace: "a", Server: "bank", Tool: "wire"})
	s.store(&calllog.Row{Workspace: "b", Server: "wrapped", Tool: "list"})
	own, other := s.signedInAs("a", call.ScopeLogs), s.signedInAs("b", call.AllScopes)

	own.get("/tool?server=bank&name=wire").is(http.StatusOK, "4242", "1m17s", "key key of a")
	for _, query := range []string{"server=bank&name=wire", "server=bank", "name=bank/wire", "server=shop&name=bank/wire"} {
		page := other.get("/tool?"+query).is(http.StatusOK, "No calls of this tool")
		page.lacks("decklog.yaml")
		page.lacks("1m17s")
	}
	other.get("/tool?server=wrapped&name=list").is(http.StatusOK, "key key of b")
	page := other.get("/tool?server=shop&name=refund").is(http.StatusOK, "server shop, tool refund, when args.amount > 500", "key key of b")
	for _, theirs := range []string{"bank", "wire", "key of a", "decklog.yaml:9"} {
		page.lacks(theirs)
	}
}

func TestSigningOutEndsTheCookieOnEveryNode(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		node := func() site {
			e := accesstest.Engine(t, location, t.Output())
			return site{t, WithKeys(e, accesstest.Gate(t, config.Auth{}, e))}
		}
		s := node()
		_, secret := s.newKey("a", call.ScopeLogs)
		leaving, staying := &person{site: s}, &person{site: s}
		for _, p := range []*person{leaving, staying} {
			p.post("/signin", "key", secret).leadsTo("/")
		}
		copied := *leaving
		copied.get("/").is(http.StatusOK)
		leaving.post("/signout").leadsTo("/")

		for _, at := range []site{s, node()} {
			copied.site, staying.site = at, at
			copied.get("/").is(http.StatusUnauthorized)
			staying.get("/").is(http.StatusOK)
		}
	})
}

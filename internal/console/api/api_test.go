package api

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestAnotherWorkspacesKeyFindsNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location, config.Auth{})
		_, outsider := accesstest.Key(t, s.engine, "zeta", call.AllScopes)
		for _, rt := range routes() {
			line, want := s.line(rt), http.StatusOK
			if strings.Contains(rt.path, "{id}") {
				want = http.StatusNotFound
			}
			w := s.send(outsider, line, "")
			for _, ours := range []string{"acme", s.keyID, s.pending.ID, "refund"} {
				if w.Code != want || strings.Contains(w.Body.String(), ours) {
					t.Errorf("%s: got %d %s", line, w.Code, w.Body)
				}
			}
			s.expect(outsider, line+"?workspace=acme", "", http.StatusNotFound, "no such workspace")
		}
		s.expect(s.key, "GET /approvals/"+s.pending.ID, "", http.StatusOK, `"state":"pending"`)
	})
}

func TestEveryRouteNeedsItsOwnScope(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	for _, rt := range routes() {
		_, allOthers := accesstest.Key(t, s.engine, "acme", call.AllScopes&^rt.scope)
		_, only := accesstest.Key(t, s.engine, "acme", rt.scope)
		s.pending = s.propose(rt.path, "{}") // that no other key has decided
		line := s.line(rt)
		s.expect("", line, "", http.StatusUnauthorized, "unauthorized")
		s.expect(allOthers, line, "", http.StatusForbidden, "needs the scope "+rt.scope.String())
		s.expect(only, line, "", http.StatusOK, "")
	}
}

func TestEachCallLeavesARow(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	readerID, reader := accesstest.Key(t, s.engine, "acme", call.ScopeRead)
	var want []item
	for _, c := range []struct{ key, keyID, line, tool, code string }{
		{s.key, s.keyID, "GET /approvals/" + s.pending.ID, "approvals_get", ""},
		{s.key, s.keyID, "GET /audit/export", "audit_export", ""},
		{s.key, s.keyID, "GET /logs?limit=0", "logs_list", "invalid_arguments"},
		{s.key, s.keyID, "DELETE /logs", "logs_list", "invalid_request"},
		{s.key, s.keyID, "GET /nowhere", "(unknown)", "tool_error"},
		{reader, readerID, "GET /audit", "audit_list", "forbidden"},
	} {
		w := s.send(c.key, c.line, "")
		want = slices.Insert(want, 0, item{Tool: c.tool, Source: "rest", Error: c.code, KeyID: c.keyID, Status: w.Code, Size: w.Body.Len()})
		s.send("wrong", c.line, "") // and this one leaves none
	}
	rows, _ := s.page("/logs")
	first := rows[len(rows)-1].ID
	if !slices.EqualFunc(rows, want, func(row, w item) bool { row.ID = ""; return row == w }) {
		t.Errorf("got  %+v\nwant %+v", rows, want)
	}
	accesstest.Must(s.engine.Store.RenameKey(t.Context(), "acme", s.keyID, "renamed", "operator"))(t)
	s.expect(s.key, "GET /logs/"+first, "", http.StatusOK, `"result":null`) // it held an unmasked input
	s.expect(s.key, "GET /logs/"+first, "", http.StatusOK, `"key_name":"renamed"`)
	s.expect(s.key, "GET /summary?by=error&status=403", "", http.StatusOK, `{"forbidden":{"calls":1,`)
}

func TestDecisions(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	path := "/approvals/" + s.pending.ID
	approve, deny := "POST "+path+"/approve", "POST "+path+"/deny"
	s.expect(s.key, "GET "+strings.ToLower(path), "", http.StatusOK, `"arguments":{"order":9007199254741235}`)
	s.expect(s.key, "GET "+path+"/approve", "", http.StatusMethodNotAllowed, "takes POST")
	s.expect(s.key, approve, `{"digest":"another"}`, http.StatusConflict, "not the one that was shown")
	for _, body := range []string{`{"digets":"x"}`, `{"digest":""}`, `{"digest":null}`, `{"digest":7}`, `[`, `{"reason":"` + strings.Repeat("r", 501) + `"}`} {
		s.expect(s.key, approve, body, http.StatusBadRequest, "invalid_arguments")
	}
	s.expect(s.key, approve, strings.Repeat(" ", maxBody+1), http.StatusRequestEntityTooLarge, "too_large")
	s.expect(s.key, approve, "{}", http.StatusUnsupportedMediaType, "Content-Type", "Content-Type", "text/plain")
	s.expect(s.key, approve, "\uFEFF{\"digest\":\r\n\""+string(s.pending.Digest)+"\"}\r\n", http.StatusOK, `"decided_by":"`+s.keyID)
	s.expect(s.key, approve, "", http.StatusConflict, "already approved")
	s.expect(s.key, deny, `{"reason":"on second thoughts"}`, http.StatusOK, `"state":"denied"`)
	s.expect(s.key, "GET "+path, "", http.StatusOK, `"arguments":null`)
	s.expect(s.key, "GET /audit?limit=1", "", http.StatusOK, `"actor":"`+s.keyID)
}

func TestAKeyCannotApproveItsOwnCall(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	s := newSite(t, "", config.Auth{OIDC: &config.OIDC{Issuer: issuer.URL, Audience: accesstest.Audience, Workspace: "acme"}})
	token := issuer.Token(t, map[string]any{"scope": "approve"})
	for _, c := range []struct{ caller, own, other string }{{s.keyID, s.key, token}, {"ada", token, s.key}} {
		path := "POST /approvals/" + s.propose(c.caller, "{}").ID
		s.expect(c.own, path+"/approve", "", http.StatusForbidden, "its own call")
		s.expect(c.other, path+"/approve", "", http.StatusOK, `"state":"approved"`)
		s.expect(c.own, path+"/deny", "", http.StatusOK, `"state":"denied"`)
	}
}

func TestWithNoSignInOtherSitesAreRefused(t *testing.T) {
	s := newSite(t, "", config.Auth{None: true})
	approve := "POST /approvals/" + s.pending.ID + "/approve?workspace=acme"
	for _, header := range [][]string{{"Origin", "https://elsewhere.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		s.expect("", approve, "", http.StatusForbidden, "another site", header...)
		s.expect("", "GET /logs", "", http.StatusForbidden, "another site", header...)
	}
	s.expect("", "GET /logs", "", http.StatusOK, `"items":[]`, "Sec-Fetch-Site", "none")
	s.expect("", approve, "", http.StatusOK, `"decided_by":"anonymous"`)
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	for i := range 5 {
		s.propose("someone", `{"n":`+strconv.Itoa(i)+`}`)
		s.page("/audit")
	}
	for path, count := range map[string]int{"/logs?tool=audit_list&until=now": 5, "/approvals?all=true": 6, "/audit?call=": 7} {
		whole, _ := s.page(path)
		paged, next := s.page(path + "&limit=2")
		for next != "" {
			var items []item
			items, next = s.page(path + "&limit=2&cursor=" + next)
			paged = append(paged, items...)
		}
		if len(whole) < count || !slices.Equal(paged, whole) {
			t.Errorf("%s: the pages hold %v, and the whole %v", path, paged, whole)
		}
	}
}

func TestBadQueriesNameTheirCause(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location, config.Auth{})
		for path, cause := range map[string]string{
			"/logs?limit=-1": "limit: ", "/logs?cursor=%00": "cursor: ", "/logs?since=soon": "since: ", "/logs?tol=x": "tol: ",
			"/logs?tool=a&tool=b": "more than once", "/logs?tool=%zz": "URL-encoded", "/summary?by=day": "by: ",
			"/approvals?cursor=%ff": "cursor: ", "/approvals?all=some": "all: ", "/audit?cursor=0": "cursor: ", "/audit?call=%00": "call: ",
		} {
			s.expect(s.key, "GET "+path, "", http.StatusBadRequest, cause)
		}
		s.expect(s.key, "GET /logs?tool="+strings.Repeat("x", maxQuery), "", http.StatusRequestURITooLong, "too_large")
		for _, odd := range []string{"%00", "%ff", "%27"} {
			s.expect(s.key, "GET /logs/"+odd, "", http.StatusNotFound, "not_found")
			s.expect(s.key, "POST /approvals/"+odd+"/deny", "", http.StatusNotFound, "not_found")
			s.expect(s.key, "GET /logs?tool="+odd+"&record="+odd+"&key="+odd, "", http.StatusOK, `"items":[]`)
		}
	})
}

func TestAStoreThatIsDownIsNotNamed(t *testing.T) {
	s := newSite(t, storetest.Postgres(t), config.Auth{})
	s.page("/audit")
	defer storetest.StopPostgres(t)()
	for _, line := range []string{"GET /logs", "GET /audit/export", "POST /approvals/" + s.pending.ID + "/approve"} {
		if w := s.send(s.key, line, ""); w.Code != http.StatusServiceUnavailable || strings.Contains(w.Body.String(), "127.0.0.1") {
			t.Errorf("%s: got %d %s", line, w.Code, w.Body)
		}
	}
}

func TestAnAuditorCanVerifyWhatTheAPIGives(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	key := accesstest.Must(audit.ReadPublicKey(s.send(s.key, "GET /audit/pubkey", "").Body))(t)
	signed := accesstest.Must(key.ReadCheckpoint(s.send(s.key, "GET /audit/checkpoint", "").Body))(t)
	export := s.send(s.key, "GET /audit/export", "").Body.String()
	if report := accesstest.Must(audit.VerifyExport(t.Context(), strings.NewReader(export), "acme", signed))(t); report.Fault != nil || signed.Size != 2 {
		t.Errorf("a checkpoint of %d entries gives %+v", signed.Size, report)
	}
	for line := range strings.Lines(export) {
		s.expect(s.key, "GET /audit", "", http.StatusOK, strings.TrimSpace(line))
	}
}

func TestOpenRequestsAreCapped(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	a := &api{engine: s.engine, gate: accesstest.Gate(t, config.Auth{}, s.engine), open: fair.NewPool(maxOpen, fewOpen)}
	s.mux = http.NewServeMux()
	s.mux.Handle("/", a.handler(routes()[0]))
	a.open.Force(fair.Caller{}, maxOpen)
	s.expect(s.key, "GET /logs", "", http.StatusServiceUnavailable, "too many requests")
	a.open.Give(fair.Caller{}, maxOpen)
	s.expect(s.key, "GET /logs", "", http.StatusOK, `"http_status":503`)
	s.expect(s.key, "GET /logs", "", http.StatusOK, "")
}

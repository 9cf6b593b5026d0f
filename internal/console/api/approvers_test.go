package api

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/policy"
)

func TestPeopleApproveByTheRolesOfTheirGroups(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	s := newSite(t, "", config.Auth{
		OIDC: &config.OIDC{Issuer: issuer.URL, Audience: accesstest.Audience, Workspace: "acme"},
		Roles: config.Roles{
			{Name: "finance", Groups: []string{"money"}, Scopes: call.ScopeApprove},
			{Name: "support", Groups: []string{"help"}, Scopes: call.ScopeApprove},
		},
	})
	person := func(subject, group string) string { // namesakes are still different people
		return issuer.Token(t, map[string]any{"sub": subject, "name": "Sam", "groups": []string{group}, "scope": "approve"})
	}
	path := "POST /approvals/" + accesstest.Must(s.engine.Guard.Approvals.Propose(t.Context(), approval.Proposal{
		Workspace: "acme", Tool: "refund", Caller: "asker", Quorum: policy.Quorum{{By: []string{"finance"}, Count: 2}},
	}))(t).ID
	s.expect(s.key, path+"/approve", "", http.StatusForbidden, "2 people with the role finance")
	s.expect(person("helper", "help"), path+"/approve", "", http.StatusForbidden, "2 people with the role finance")
	s.expect(person("asker", "money"), path+"/approve", "", http.StatusForbidden, "its own call")
	s.expect(person("first", "money"), path+"/approve", "", http.StatusOK, `"state":"pending"`)
	s.expect(person("first", "money"), path+"/approve", "", http.StatusConflict, "still needs 1 person")
	s.expect(person("second", "money"), path+"/approve", "", http.StatusOK, `"state":"approved"`)
	s.expect(s.key, path+"/deny", `{"state":"pending"}`, http.StatusConflict, "already approved")
	s.expect(s.key, path+"/deny", `{"state":"spent"}`, http.StatusBadRequest, "state: ")
	s.expect(s.key, path+"/deny", `{"state":"approved"}`, http.StatusOK, `"state":"denied"`)
}

package web

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/fair"
)

func TestCallerHasAShareOfOpenPages(t *testing.T) {
	s := newSite(t, "")
	greedy, other := s.signedInAs("acme", call.ScopeLogs), s.signedInAs("acme", call.ScopeLogs)
	s.open.Force(fair.Caller{Workspace: "acme", ID: greedy.keyID}, maxOpen*3/4-1)
	greedy.get("/calls").is(http.StatusOK)
	greedy.get("/calls").is(http.StatusOK)
	s.open.Force(fair.Caller{Workspace: "acme", ID: greedy.keyID}, 1)
	greedy.get("/calls").is(http.StatusServiceUnavailable)
	other.get("/calls").is(http.StatusOK)
}

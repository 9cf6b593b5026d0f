package api

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard/approval"
)

// site is the API, with one key and one pending approval in the workspace acme.
type site struct {
	*testing.T
	engine     *engine.Engine
	mux        *http.ServeMux
	keyID, key string
	pending    approval.Approval
}

func newSite(t *testing.T, location string, auth config.Auth) *site {
	s := &site{T: t, engine: accesstest.Engine(t, location, io.Discard), mux: http.NewServeMux()}
	Mount(s.mux, s.engine, accesstest.Gate(t, auth, s.engine))
	s.keyID, s.key = accesstest.Key(t, s.engine, "acme", call.AllScopes)
	s.pending = s.propose("someone", `{"order":9007199254741235}`)
	return s
}

func (s *site) propose(caller, arguments string) approval.Approval {
	return accesstest.Must(s.engine.Guard.Approvals.Propose(s.Context(), approval.Proposal{
		Workspace: "acme", Server: "shop", Tool: "refund", Effect: call.Destructive, Caller: caller, Arguments: []byte(arguments),
	}))(s)
}

// send makes a request such as "GET /logs". headers are names and values in turn.
func (s *site) send(key, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, prefix+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+key)
	r.Header.Set("Content-Type", jsonType)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	s.mux.ServeHTTP(w, r)
	return w
}

// expect checks a request's status, and that its answer holds some text.
func (s *site) expect(key, line, body string, status int, text string, headers ...string) {
	s.Helper()
	if w := s.send(key, line, body, headers...); w.Code != status || !strings.Contains(w.Body.String(), text) {
		s.Errorf("%.80s %.40s: got %d %.300s, want %d with %q", line, body, w.Code, w.Body, status, text)
	}
}

type item struct {
	ID, Tool, Source, Error, Hash string
	KeyID                         string `json:"key_id"`
	Status                        int    `json:"http_status"`
	Size                          int    `json:"result_bytes"`
}

func (s *site) page(path string) (items []item, next string) {
	s.Helper()
	var page struct {
		Items []item
		Next  string `json:"next_cursor"`
	}
	if w := s.send(s.key, "GET "+path, ""); w.Code != http.StatusOK || json.Unmarshal(w.Body.Bytes(), &page) != nil {
		s.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return page.Items, page.Next
}

// line is a request to a route that names something of acme's.
func (s *site) line(rt route) string {
	id := s.pending.ID
	if rt.name == "logs_get" {
		s.page("/approvals")
		rows, _ := s.page("/logs")
		id = rows[0].ID
	}
	return rt.method + " " + strings.Replace(rt.path, "{id}", id, 1)
}

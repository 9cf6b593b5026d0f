package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
)

func TestStalledRequestsOfOneWorkspaceLeaveRoomForAnother(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	var stalled sync.WaitGroup
	t.Cleanup(stalled.Wait)
	// stall reports whether a request was let in, and so reads its body.
	stall := func(key string) bool {
		body, client := io.Pipe()
		t.Cleanup(func() { client.Close() })
		r := httptest.NewRequest(http.MethodPost, prefix+"/approvals/"+s.pending.ID+"/approve", body)
		r.Header.Set("Authorization", "Bearer "+key)
		stalled.Go(func() {
			defer body.Close()
			s.mux.ServeHTTP(httptest.NewRecorder(), r)
		})
		_, err := io.WriteString(client, "{")
		return err == nil
	}
	for i := range 16 {
		_, key := accesstest.Key(t, s.engine, "other", call.ScopeApprove)
		held := 0
		for stall(key) {
			held++
		}
		if i == 0 && held != maxOpen*3/4 || i < 5 && held == 0 {
			t.Errorf("key %d got %d requests", i, held)
		}
	}
	s.expect(s.key, "GET /approvals", "", http.StatusOK, s.pending.ID)
}

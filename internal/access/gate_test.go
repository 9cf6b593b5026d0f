package access_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/config"
)

func TestNoAnonymousRequestSlipsPastAuthGoingOn(t *testing.T) {
	g := accesstest.Gate(t, config.Auth{None: true}, accesstest.Engine(t, "", io.Discard))
	stream := g.Require(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(30 * time.Second):
			t.Error("an anonymous request is still open")
		}
	}))
	for i := 0; i < 200 && !t.Failed(); i++ {
		g.Configure(config.Auth{None: true})
		var racing sync.WaitGroup
		for range 4 {
			racing.Go(func() { stream.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/mcp", nil)) })
		}
		racing.Go(func() { g.Configure(config.Auth{}) })
		racing.Wait()
	}
}

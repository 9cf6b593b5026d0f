package access_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// ask sends a request through the gate to a handler that does nothing.
func ask(g *access.Gate, path, authorization string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("Authorization", authorization)
	g.Require(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
	return w
}

func TestAKeysLifeHoldsOnEveryNode(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		ctx, admin := t.Context(), accesstest.Engine(t, location, io.Discard)
		node := accesstest.Gate(t, config.Auth{}, accesstest.Engine(t, location, io.Discard))
		id, secret := accesstest.Key(t, admin, "acme", call.ScopeRead|call.ScopeLogs)

		p := accesstest.Must(node.Check(ctx, secret))(t) // at once, with no wait for the next poll
		if p.KeyID != id || p.Scopes != call.ScopeRead|call.ScopeLogs || !p.Sees("acme") || p.Sees("default") || p.OAuth {
			t.Fatalf("signed in as %+v", p)
		}
		if _, err := admin.Store.RevokeKey(ctx, "default", id, "operator"); !errors.Is(err, store.ErrNotFound) {
			t.Fatalf("revoking from another workspace: %v", err)
		}

		accesstest.Must(admin.Store.RenameKey(ctx, "acme", id, "billing", "operator"))(t)
		testenv.Eventually(t, "the new name", func() bool { return accesstest.Must(node.Check(ctx, secret))(t).Name == "billing" })

		// A stream that is open ends with its key, although no new request comes.
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		r.Header.Set("Authorization", "bearer  "+secret)
		node.Require(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			accesstest.Must(admin.Store.RevokeKey(ctx, "acme", id, "operator"))(t)
			testenv.Eventually(t, "the end of the stream", func() bool { return r.Context().Err() != nil })
		})).ServeHTTP(httptest.NewRecorder(), r)
		if w := ask(node, "/", "Bearer "+secret); w.Code != http.StatusUnauthorized {
			t.Fatalf("a revoked key got %d", w.Code)
		}
	})
}

func TestAKeyExpires(t *testing.T) {
	e := accesstest.Engine(t, "", io.Discard)
	g := accesstest.Gate(t, config.Auth{}, e)
	for life, want := range map[time.Duration]int{time.Hour: http.StatusOK, -time.Second: http.StatusUnauthorized, 300 * time.Millisecond: http.StatusUnauthorized} {
		k, secret := access.NewKey("default", "brief", call.ScopeRead, life)
		accesstest.Must(0, e.Store.CreateKey(t.Context(), k, "operator"))(t)
		testenv.Eventually(t, "the status of a key that lasts "+life.String(), func() bool { return ask(g, "/", "Bearer "+secret).Code == want })
	}
}

func TestKnownKeysOutlastTheStore(t *testing.T) {
	e := accesstest.Engine(t, storetest.Postgres(t), io.Discard)
	g := accesstest.Gate(t, config.Auth{}, e)
	_, known := accesstest.Key(t, e, "default", call.ScopeRead)
	_, unknown := access.NewKey("default", "never saved", call.ScopeRead, 0)
	accesstest.Must(g.Check(t.Context(), known))(t)

	start := storetest.StopPostgres(t)
	testenv.Eventually(t, "503 for an unknown key", func() bool { return ask(g, "/", "Bearer "+unknown).Code == http.StatusServiceUnavailable })
	if w := ask(g, "/", "Bearer "+known); w.Code != http.StatusOK {
		t.Errorf("a known key got %d", w.Code)
	}
	start()
	testenv.Eventually(t, "401 for an unknown key", func() bool { return ask(g, "/", "Bearer "+unknown).Code == http.StatusUnauthorized })
}

func TestFailedSignInsAreCountedAndLeaveOneLine(t *testing.T) {
	var log bytes.Buffer
	g := access.NewGate(config.Auth{}, accesstest.Engine(t, "", &log))
	var callers sync.WaitGroup
	for range 100 {
		_, unknown := access.NewKey("default", "never saved", call.AllScopes, 0)
		for _, header := range []string{"", "Basic eDp5", "Bearer " + unknown, "Bearer " + strings.Repeat("x", 60_000)} {
			callers.Go(func() {
				if w := ask(g, "/", header); w.Code != http.StatusUnauthorized || !strings.HasPrefix(w.Header().Get("WWW-Authenticate"), "Bearer ") {
					t.Errorf("%.12s: got %d, %v", header, w.Code, w.Header())
				}
			})
		}
	}
	callers.Wait()
	g.Close()
	if g.Failures() != 400 || strings.Count(log.String(), "\n") != 1 {
		t.Errorf("%d failures, and this log:\n%s", g.Failures(), &log)
	}
}

func TestOurOwnKeysAreMaskedAndAreNoNames(t *testing.T) {
	_, secret := access.NewKey("default", "agent", call.ScopeRead, 0)
	for _, text := range []string{secret, "try " + secret + ", then", "cut short: " + secret[:16]} {
		if masked := redact.Text(text); strings.Contains(masked, secret[4:12]) {
			t.Errorf("masked as %q", masked)
		}
	}
	for name, good := range map[string]bool{"support bot": true, "zoë@example.com": true, "": false, "a\x1b[2J": false, secret[:40]: false, strings.Repeat("n", 65): false} {
		if err := access.CheckName(name); (err == nil) != good {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestWhoSeesWhichWorkspace(t *testing.T) {
	open := accesstest.Gate(t, config.Auth{None: true}, accesstest.Engine(t, "", io.Discard))
	if p := accesstest.Must(open.Check(t.Context(), ""))(t); !p.Sees("acme") || p.Sees("a\x00") || p.Scopes != call.AllScopes {
		t.Errorf("with no sign-in: %+v", p)
	}
	if nobody := access.From(t.Context()); nobody.Sees("") || nobody.Sees("default") || nobody.Scopes != 0 {
		t.Errorf("outside the gate: %+v", nobody)
	}
}

func BenchmarkCheck(b *testing.B) {
	e, issuer := accesstest.Engine(b, "", io.Discard), accesstest.NewIssuer(b)
	g := accesstest.Gate(b, config.Auth{OIDC: &config.OIDC{Issuer: issuer.URL, Audience: accesstest.Audience}}, e)
	_, key := accesstest.Key(b, e, "default", call.ScopeRead)
	for name, secret := range map[string]string{"key": key, "token": issuer.Token(b, nil)} {
		accesstest.Must(g.Check(b.Context(), secret))(b)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				accesstest.Must(g.Check(b.Context(), secret))(b)
			}
		})
	}
}

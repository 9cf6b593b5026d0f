package oauth

import (
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/upstream"
)

func parse(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestWhatAServerMayName(t *testing.T) {
	for _, c := range []struct {
		server, named string
		may           bool
	}{
		{"https://mcp.example/mcp", "https://login.example/token", true},
		{"https://mcp.example/mcp", "http://login.example/token", false},
		{"https://mcp.example/mcp", "http://mcp.example/token", false},
		{"https://mcp.example/mcp", "http://localhost:8400/token", false},
		{"https://mcp.example/mcp", "https://[::1]/token", false},
		{"https://mcp.example/mcp", "file://mcp.example/page", false},
		{"http://notes.example:8080/mcp", "http://notes.example:8080/about", true},
		{"http://127.0.0.1:1/mcp", "http://localhost:2/token", true},
		{"http://127.0.0.1:1/mcp", "ftp://localhost:2/token", false},
		{"http://127.0.0.1:1/mcp", "http://login.example/token", false},
	} {
		if err := (Server{URL: parse(t, c.server)}).mayName(parse(t, c.named)); (err == nil) != c.may {
			t.Errorf("%s naming %s gives %v", c.server, c.named, err)
		}
	}
}

func TestSpellingsOfAServer(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://ada@MCP.example:443/Mcp/?team=1#top": "https://mcp.example/Mcp",
		"http://mcp.example:80":                       "http://mcp.example",
		"https://mcp.example:80/a%2Fb":                "https://mcp.example:80/a%2Fb",
		"https://mcp.example:8443/":                   "https://mcp.example:8443",
	} {
		if got := canonical(parse(t, text)); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestServerWithNoSignInCostsFewReads(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	key, keyErr := h.Key("")
	s, storeErr := store.Open(h.Database())
	if err := errors.Join(keyErr, storeErr); err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	grants, account := NewGrants(s, key, slog.Default()), Account{Server: Server{URL: parse(t, "https://mcp.example/mcp")}}
	defer grants.Close()
	source := grants.Source(account, nil)
	if err := errors.Join(source.reload(t.Context()), s.PutGrant(t.Context(), grants.seal(account, grant{Tokens: tokens{Access: "later"}}), "default", "", "")); err != nil {
		t.Fatal(err)
	}
	source.freshUntil.Store(new(time.Now().Add(time.Hour)))
	allocations := testing.AllocsPerRun(100, func() {
		if token, err := source.Token(t.Context()); token != "" || err != nil {
			t.Fatalf("the store was read again: %q, %v", token, err)
		}
	})
	token, err := source.Renew(t.Context(), &upstream.Denial{})
	if allocations != 0 || token != "later" {
		t.Errorf("a call costs %v allocations, and after a refusal the token is %q, %v", allocations, token, err)
	}
}

func TestScopesAreFitForACommand(t *testing.T) {
	got := union([]string{"read", "a`b", "it's", "\x1b[1m", ""}, []string{"api://notes/write", "read"})
	if !slices.Equal(got, []string{"read", "api://notes/write"}) {
		t.Errorf("got %q", got)
	}
}

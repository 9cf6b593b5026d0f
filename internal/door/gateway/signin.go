package gateway

import (
	"net/http"
	"net/url"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/upstream/oauth"
)

// tokens returns those that all of a server's callers share, or nil.
func (g *Gateway) tokens(c config.Server, address *url.URL) upstream.Tokens {
	server := oauth.Server{URL: address, Header: c.Headers}
	switch {
	case c.ClientCredentials.ID != "":
		return oauth.NewClientCredentials(server, c.ClientCredentials)
	case g.Grants == nil:
		return nil
	}
	// A caller is shown neither the server's URL nor a path of this machine.
	return g.Grants.Source(oauth.Account{Server: server, Workspace: c.Workspace}, func(flags string, _ bool) string {
		return "have the gateway's operator run `" + home.Hints{}.Command("", "login "+c.Name+flags) + "`"
	})
}

// identity tells a server who is calling. A header with no value still replaces the caller's own.
func identity(header string, caller access.Principal) http.Header {
	if header == "" {
		return nil
	}
	h := http.Header{}
	for name, value := range map[string]string{header: caller.KeyID, header + "-Name": caller.Caller().KeyName} {
		h[name] = nil
		if value != "" {
			h.Set(name, url.PathEscape(value))
		}
	}
	return h
}

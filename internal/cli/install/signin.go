package install

import (
	"cmp"
	"strings"

	"github.com/decklog/decklog/internal/home"
)

// SignIn is how an entry has its client sign in. Many issuers register no other client than the one that it names.
type SignIn struct {
	ClientID, ClientSecret, RedirectURL string
	Scopes                              []string
}

// signIn reads the keys of every client, none of which gives another's a different meaning.
func (e entry) signIn(expand func(*node) string) (s SignIn) {
	settings := cmp.Or(e.get("oauth"), e.get("auth"))
	text := func(keys ...string) string {
		for _, key := range keys {
			if n := settings.get(key); n != nil {
				return expand(n)
			}
		}
		return ""
	}
	if scopes := cmp.Or(settings.get("scopes"), settings.get("scope"), e.get("scopes")); scopes != nil {
		for _, n := range append([]*node{scopes}, scopes.items()...) {
			s.Scopes = append(s.Scopes, strings.Fields(expand(n))...)
		}
	}
	if s.ClientID = text("clientId", "client_id", "CLIENT_ID"); s.ClientID == "" {
		return s
	}
	s.ClientSecret = text("clientSecret", "client_secret", "CLIENT_SECRET")
	if port := text("callbackPort"); port != "" {
		s.RedirectURL = "http://localhost:" + port + "/callback"
	}
	s.RedirectURL = cmp.Or(text("redirectUri"), s.RedirectURL)
	return s
}

// flags are those of "decklog login", but for the secret.
func (s SignIn) flags() (flags string) {
	for _, f := range [][2]string{{"--client-id", s.ClientID}, {"--redirect-url", s.RedirectURL}, {"--scope", strings.Join(s.Scopes, " ")}} {
		if f[1] != "" {
			flags += " " + f[0] + " " + home.Quote(f[1])
		}
	}
	return flags
}

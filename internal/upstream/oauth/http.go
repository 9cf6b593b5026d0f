// Package oauth signs decklog in to remote servers, and keeps their tokens fresh
// for every process that shares a store.
package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

const requestWait = 30 * time.Second

// Server is a remote server. Its URL and headers may hold secrets, and go only to it.
type Server struct {
	URL    *url.URL
	Header http.Header
}

// resource is the server's URL without what may differ between two spellings of it.
func (s Server) resource() string { return canonical(s.URL) }

// shown names the server in a record.
func (s Server) shown() string {
	if redact.PathMayHoldKey(s.URL.Path) {
		return origin(s.URL) + "/…"
	}
	return s.resource()
}

func canonical(u *url.URL) string { return origin(u) + strings.TrimRight(u.EscapedPath(), "/") }

func origin(u *url.URL) string {
	port := ":443"
	if u.Scheme == "http" {
		port = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), port)
}

func isLoopback(u *url.URL) bool {
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// mayName refuses an address that the server has no business sending us to. What
// answers over https holds a certificate for its name, which a service that trusts
// its network does not. Only a server on this machine may name another one here.
func (s Server) mayName(u *url.URL) error {
	switch {
	case origin(u) == origin(s.URL):
	case isLoopback(u) && !isLoopback(s.URL):
		return errors.New("a server elsewhere names an address on this machine")
	case u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u)):
		return fmt.Errorf("%s is not an https address", quoted(origin(u)))
	}
	return nil
}

// client makes every request of a sign-in to this server.
func (s Server) client() *http.Client {
	return &http.Client{Transport: transport{s}, Timeout: requestWait}
}

type transport struct{ server Server }

// A refresh token can be sent only once, so never on a connection that may be closing.
var network = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}

// RoundTrip holds the rules on redirects, since the libraries replace a client's own.
func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Response != nil && origin(r.Response.Request.URL) != origin(r.URL) {
		return nil, errors.New("it redirects to another origin")
	}
	if err := t.server.mayName(r.URL); err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "decklog")
	if r.Header["Accept"] == nil {
		r.Header.Set("Accept", "application/json")
	}
	return network.RoundTrip(r)
}

// withoutURL drops the URL that net/http puts in its errors.
func withoutURL(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err
	}
	return err
}

// quoted makes another party's words fit for a message.
func quoted(text string) string { return fmt.Sprintf("%.300q", human.Printable(redact.Text(text))) }

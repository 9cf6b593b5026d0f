package gateway

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ErrBadAddress marks an Address that is wrong in itself.
var ErrBadAddress = errors.New("bad address")

// names are the Hosts and Origins that a site answers. They keep a web page from
// reaching it through a visitor's browser, by a request or by DNS rebinding.
type names struct {
	hosts, origins []string // in lower case
	certificate    *x509.Certificate
}

func newNames(a Address) (names, error) {
	listen, _, err := net.SplitHostPort(a.Listen)
	if err != nil {
		return names{}, fmt.Errorf("%w: listen on HOST:PORT, as in 127.0.0.1:7411", ErrBadAddress)
	}
	n := names{hosts: []string{"localhost", strings.ToLower(listen)}}
	for _, host := range a.Hosts {
		if host == "" || strings.ContainsAny(host, "/*@ ") {
			return n, fmt.Errorf("%w: an allowed host is one name, as in mcp.example.com", ErrBadAddress)
		}
		n.hosts = append(n.hosts, hostname(host))
	}
	for _, origin := range a.Origins {
		origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return n, fmt.Errorf("%w: an allowed origin is a scheme and one host, as in https://app.example.com", ErrBadAddress)
		}
		n.origins = append(n.origins, origin)
	}
	return n, nil
}

func hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func (n names) knowsHost(host string) bool {
	name := hostname(host)
	if slices.Contains(n.hosts, name) {
		return true
	}
	_, err := netip.ParseAddr(name) // rebinding needs a name
	return err == nil || n.certificate != nil && n.certificate.VerifyHostname(name) == nil
}

// sameOrigin reports whether a request comes from one of the site's own pages.
// Only the browser knows that behind a proxy that rewrites Host, or when a
// page's referrer policy makes the origin "null".
func sameOrigin(r *http.Request, origin string) bool {
	_, host, _ := strings.Cut(origin, "://")
	return strings.EqualFold(host, r.Host) || r.Header.Get("Sec-Fetch-Site") == "same-origin"
}

func (n names) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !n.knowsHost(r.Host):
			http.Error(w, "decklog does not answer to this Host; name it with --allow-host", http.StatusForbidden)
		case origin == "" || sameOrigin(r, origin):
			next.ServeHTTP(w, r)
		case !slices.Contains(n.origins, strings.ToLower(origin)):
			http.Error(w, "decklog does not answer to this Origin; name it with --allow-origin", http.StatusForbidden)
		default:
			share(w, r, next)
		}
	})
}

// share lets a page of an allowed origin call the site. It gets no cookies.
func share(w http.ResponseWriter, r *http.Request, next http.Handler) {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	h.Add("Vary", "Origin")
	if r.Method != http.MethodOptions {
		h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
		next.ServeHTTP(w, r)
		return
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	w.WriteHeader(http.StatusNoContent)
}

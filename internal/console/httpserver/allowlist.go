package httpserver

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// allowList is the Hosts and Origins that a server answers. It keeps a web page from
// reaching the server through a visitor's browser, by a request or by DNS rebinding.
type allowList struct {
	hosts, origins []string // in lower case
	certificate    *x509.Certificate
}

func newAllowList(a Address) (allowList, error) {
	listen, _, err := net.SplitHostPort(a.Listen)
	if err != nil {
		return allowList{}, fmt.Errorf("%w: listen on HOST:PORT, as in 127.0.0.1:7411", ErrBadAddress)
	}
	l := allowList{hosts: []string{"localhost", strings.ToLower(listen)}}
	for _, host := range a.Hosts {
		if host == "" || strings.ContainsAny(host, "/*@ ") {
			return l, fmt.Errorf("%w: an allowed host is one name, as in mcp.example.com", ErrBadAddress)
		}
		l.hosts = append(l.hosts, hostname(host))
	}
	for _, origin := range a.Origins {
		origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return l, fmt.Errorf("%w: an allowed origin is a scheme and one host, as in https://app.example.com", ErrBadAddress)
		}
		l.origins = append(l.origins, origin)
	}
	return l, nil
}

func hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func (l allowList) hasHost(host string) bool {
	name := hostname(host)
	if slices.Contains(l.hosts, name) {
		return true
	}
	_, err := netip.ParseAddr(name) // rebinding needs a name
	return err == nil || l.certificate != nil && l.certificate.VerifyHostname(name) == nil
}

// sameOrigin reports whether a request comes from one of the server's own pages.
// Only the browser knows that behind a proxy that rewrites Host, or when a
// page's referrer policy makes the origin "null".
func sameOrigin(r *http.Request, origin string) bool {
	_, host, _ := strings.Cut(origin, "://")
	return strings.EqualFold(host, r.Host) || r.Header.Get("Sec-Fetch-Site") == "same-origin"
}

func (l allowList) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !l.hasHost(r.Host):
			http.Error(w, "decklog does not answer to this Host; name it with --allow-host", http.StatusForbidden)
		case origin == "" || sameOrigin(r, origin):
			next.ServeHTTP(w, r)
		case !slices.Contains(l.origins, strings.ToLower(origin)):
			http.Error(w, "decklog does not answer to this Origin; name it with --allow-origin", http.StatusForbidden)
		default:
			serveCORS(w, r, next)
		}
	})
}

// serveCORS lets a page of an allowed origin call the server. It gets no cookies.
func serveCORS(w http.ResponseWriter, r *http.Request, next http.Handler) {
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

package web

import (
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/audit"
)

// The cookie is the credential and an expiry, encrypted. The credential is
// checked again on every request, so revoking it ends the sign-in, and any node
// that shares the key file can serve the next page. The store lists the cookies
// that have been signed out.

// cookieName holds the port, since browsers share a host's cookies among its ports.
func cookieName(r *http.Request) string { return "decklog" + (&url.URL{Host: r.Host}).Port() }

// setCookie is Lax so that a link in an alert opens signed in. No GET changes anything.
func (d *Dashboard) setCookie(w http.ResponseWriter, r *http.Request, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: d.isHTTPS(r),
	})
}

func (d *Dashboard) isHTTPS(r *http.Request) bool {
	return access.OverTLS(r, d.engine.Guard.Settings().Config.DashboardURL) || d.gate != nil && access.OverTLS(r, d.gate.Audience())
}

// purpose keeps what was sealed as one thing from being opened as another.
type purpose string

const (
	sealedSecret  purpose = "" // a key, a token or a link's
	sealedTicket  purpose = "ticket"
	sealedAttempt purpose = "attempt"
)

func (d *Dashboard) seal(as purpose, secret string, expires time.Time) string {
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(expires.Unix())), secret...)
	return base64.RawURLEncoding.EncodeToString(d.cookies.Seal(nil, nil, plain, []byte(as)))
}

// session is a cookie that we sealed, and that has not expired.
type session struct {
	hash    string // of the sealed bytes, since their base64 has more than one spelling
	purpose purpose
	secret  string
	expires time.Time
}

func (d *Dashboard) session(r *http.Request) (session, bool) {
	if s, ok := d.unseal(r, cookieName(r), sealedTicket); ok {
		return s, true
	}
	return d.unseal(r, cookieName(r), sealedSecret)
}

func (d *Dashboard) unseal(r *http.Request, name string, as purpose) (s session, ok bool) {
	cookie, err := r.Cookie(name)
	if err != nil {
		return s, false
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // what is not whole will not open
	plain, err := d.cookies.Open(nil, nil, sealed, []byte(as))
	if err != nil {
		return s, false
	}
	s = session{audit.TextHash(string(sealed)), as, string(plain[8:]), time.Unix(int64(binary.BigEndian.Uint64(plain)), 0)}
	return s, time.Now().Before(s.expires)
}

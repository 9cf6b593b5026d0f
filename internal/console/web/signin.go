package web

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
)

const (
	signInLife = 12 * time.Hour
	pageLife   = 15 * time.Minute // of the address that was asked for before signing in
	maxSecret  = 2900             // what a cookie can hold
	storeWait  = 10 * time.Second
)

var (
	errSignedOut      = errors.New("not signed in")
	errOldLink        = errors.New("the link is not the one that this process printed")
	errNoScope        = errors.New("this key has none of the scopes that the dashboard needs: logs, approve or admin")
	errOtherWorkspace = errors.New("this link is for another workspace than the one that you are signed in to")
	errLong           = errors.New("this token is too long to keep in a cookie; use an API key")
)

func (d *Dashboard) signedIn(r *http.Request) (access.Principal, error) {
	s, ok := d.session(r)
	if !ok {
		return access.Principal{}, errSignedOut
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeWait)
	defer cancel()
	switch ended, err := d.engine.Store.SignedOut(ctx, s.hash); {
	case err != nil:
		return access.Principal{}, access.ErrUnavailable
	case ended:
		return access.Principal{}, errSignedOut
	case s.purpose == sealedTicket:
		return d.checkTicket(r, s.secret)
	}
	return d.check(r, s.secret)
}

func (d *Dashboard) check(r *http.Request, secret string) (access.Principal, error) {
	if d.gate != nil {
		who, err := d.gate.Check(r.Context(), secret)
		if who.Anonymous() { // a reload has just opened the gate, which then takes any secret
			return access.Principal{}, errSignedOut
		}
		return who, err
	}
	if subtle.ConstantTimeCompare([]byte(secret), []byte(d.token)) != 1 {
		return access.Principal{}, errOldLink
	}
	return access.Principal{Name: call.User(), Workspace: d.workspace, Scopes: call.AllScopes}, nil
}

func pageCookie(r *http.Request) string { return cookieName(r) + "-next" }

// rememberPage keeps the address that someone asked for, since the link that
// signs them in cannot carry it as a form does.
func (d *Dashboard) rememberPage(w http.ResponseWriter, r *http.Request) {
	if dest := r.Header.Get("Sec-Fetch-Dest"); d.gate == nil && r.Method == http.MethodGet && (dest == "" || dest == "document") {
		d.setCookie(w, r, pageCookie(r), url.QueryEscape(r.URL.RequestURI()), int(pageLife.Seconds()))
	}
}

func rememberedPage(r *http.Request) string {
	cookie, err := r.Cookie(pageCookie(r))
	if err != nil {
		return "/"
	}
	page, _ := url.QueryUnescape(cookie.Value) // it is then empty
	return ownPath(page)
}

// signInByLink takes no key: one in an address would end up in logs.
func (d *Dashboard) signInByLink(w http.ResponseWriter, r *http.Request) {
	if token := r.URL.Query().Get("token"); d.gate == nil && token != "" {
		d.signIn(w, r, token, rememberedPage(r))
	} else {
		d.newVisit(w, r).askToSignIn("/", errSignedOut)
	}
}

func (d *Dashboard) signInByKey(w http.ResponseWriter, r *http.Request) {
	d.signIn(w, r, strings.TrimSpace(r.PostFormValue("key")), ownPath(r.PostFormValue("next")))
}

func (d *Dashboard) signIn(w http.ResponseWriter, r *http.Request, secret, next string) {
	who, err := d.check(r, secret)
	switch {
	case err != nil:
	case who.Scopes&access.ConsoleScopes == 0:
		err = errNoScope
	case len(secret) > maxSecret:
		err = errLong
	}
	if err != nil {
		d.newVisit(w, r).askToSignIn(next, err)
		return
	}
	d.setCookie(w, r, cookieName(r), d.seal(sealedSecret, secret, time.Now().Add(signInLife)), int(signInLife.Seconds()))
	if d.gate == nil {
		d.setCookie(w, r, pageCookie(r), "", -1)
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// ownPath returns next if a browser can only take it for a page of this site.
func ownPath(next string) string {
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func (d *Dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	d.setCookie(w, r, cookieName(r), "", -1)
	// A tab that is closed at once must not keep its sign-in.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeWait)
	defer cancel()
	if s, ok := d.session(r); ok {
		if err := d.engine.Store.SignOut(ctx, s.hash, s.expires); err != nil {
			d.engine.Guard.Log.Warn("a sign-out could not be stored", "error", err)
			d.newVisit(w, r).fail(&problem{http.StatusServiceUnavailable, "Only this browser is signed out",
				"The store cannot be written, so a copy of your cookie would still work. If there may be one, revoke the key."})
			return
		}
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (v *visit) askToSignIn(next string, cause error) {
	page := struct {
		Keys, SignOn           bool
		Next, Cause, Workspace string
	}{Keys: v.gate != nil, SignOn: v.signsOn(), Next: next}
	// The page puts the name in a command to copy, so it must be only a name.
	if to, err := url.Parse(next); err == nil {
		if name := to.Query().Get("workspace"); url.QueryEscape(name) == name {
			page.Workspace = name
		}
	}
	if !errors.Is(cause, errSignedOut) {
		page.Cause = cause.Error()
	}
	v.status = http.StatusUnauthorized
	if errors.Is(cause, errOtherWorkspace) || errors.Is(cause, errNoRole) {
		v.status = http.StatusForbidden
	}
	if err := v.render("signin", "Sign in", page); err != nil {
		v.fail(err)
	}
}

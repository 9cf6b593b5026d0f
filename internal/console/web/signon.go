package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/access"
)

const (
	callbackPath = "/signin/callback"
	// signOnLife is how long a person whom the issuer has removed, or taken out of a group, may go on.
	signOnLife  = time.Hour
	maxNextPage = 2000 // with the rest of an attempt, what a cookie can hold
)

var (
	errNoAttempt = errors.New("this sign-in was not started in this browser, or took too long; start it again")
	errNoRole    = errors.New("the issuer knows you, but you have no role with logs, approve or admin; ask the operator for one")
)

type attempt struct {
	access.Attempt
	Next string
}

// attemptCookie is named by the state, so that two tabs can sign in at once.
func attemptCookie(r *http.Request, state string) string { return cookieName(r) + "-" + state }

func (d *Dashboard) signsOn() bool { return d.gate != nil && d.gate.SignsOn() }

// beginSignOn is a link and not a form, which the content policy would keep from reaching the issuer.
func (d *Dashboard) beginSignOn(w http.ResponseWriter, r *http.Request) {
	v := d.newVisit(w, r)
	a := attempt{Next: ownPath(v.query("next"))}
	if len(a.Next) > maxNextPage {
		a.Next = "/"
	}
	if !d.signsOn() {
		v.askToSignIn(a.Next, errSignedOut)
		return
	}
	var address string
	var err error
	if address, a.Attempt, err = d.gate.BeginSignOn(v.ctx, d.callback(r), v.query("again") != ""); err != nil {
		v.askToSignIn(a.Next, err)
		return
	}
	plain, _ := json.Marshal(a) // a page that is not UTF-8 leaves it unreadable, and so refused
	d.setCookie(w, r, attemptCookie(r, a.State), d.seal(sealedAttempt, string(plain), time.Now().Add(pageLife)), int(pageLife.Seconds()))
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// callback is on the host that the browser is using, since only that will get the attempt's cookie.
func (d *Dashboard) callback(r *http.Request) string {
	u := url.URL{Scheme: "http", Host: r.Host, Path: callbackPath}
	if d.isHTTPS(r) {
		u.Scheme = "https"
	}
	return u.String()
}

func (d *Dashboard) finishSignOn(w http.ResponseWriter, r *http.Request) {
	v := d.newVisit(w, r)
	var a attempt
	name := attemptCookie(r, v.query("state"))
	s, ok := d.unseal(r, name, sealedAttempt)
	if !ok || !d.signsOn() || json.Unmarshal([]byte(s.secret), &a) != nil || a.State != v.query("state") {
		v.askToSignIn("/", errNoAttempt)
		return
	}
	ticket, err := d.ticket(v, a.Attempt)
	if err == nil {
		d.setCookie(w, r, cookieName(r), d.seal(sealedTicket, string(ticket), time.Now().Add(signOnLife)), int(signOnLife.Seconds()))
	}
	d.setCookie(w, r, name, "", -1)
	if err != nil {
		v.askToSignIn(a.Next, err)
		return
	}
	http.Redirect(w, r, a.Next, http.StatusSeeOther)
}

func (d *Dashboard) ticket(v *visit, a access.Attempt) ([]byte, error) {
	if refusal := v.query("error"); refusal != "" {
		return nil, fmt.Errorf("the issuer refused the sign-in: %.300s", strings.TrimSuffix(strings.TrimSpace(refusal+" "+v.query("error_description")), "."))
	}
	ticket, err := d.gate.FinishSignOn(v.ctx, a, v.query("code"))
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(ticket)
	if err != nil || len(plain) > maxSecret {
		return nil, errLong
	}
	_, err = d.checkTicket(v.r, string(plain))
	return plain, err
}

func (d *Dashboard) checkTicket(r *http.Request, plain string) (access.Principal, error) {
	var ticket access.Ticket
	if d.gate == nil || json.Unmarshal([]byte(plain), &ticket) != nil {
		return access.Principal{}, errSignedOut
	}
	who, err := d.gate.CheckTicket(r.Context(), ticket)
	if err == nil && who.Scopes&access.ConsoleScopes == 0 {
		return access.Principal{}, errNoRole
	}
	return who, err
}

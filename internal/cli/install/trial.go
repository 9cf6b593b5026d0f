package install

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/home"
)

// Remote is a server to try before its entry is wrapped. It may hold secrets.
type Remote struct {
	Name   string // of an entry
	URL    string
	Header http.Header
	SignIn SignIn
}

// Key is the same for entries that one handshake speaks for.
func (r Remote) Key() string { return fmt.Sprint(r.URL, r.Header) }

const ifItWorks = "if a handshake with it works"

// Trial is how a handshake went. With no Failure it worked.
type Trial struct {
	Failure string
	SignIn  bool // a sign-in would mend it
}

// networkVariables say how to reach a server. Clients do not pass them on.
var networkVariables = []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// Network returns those of this process's variables that a wrapper needs too,
// and whether there is a proxy or a private authority at all.
func Network() (variables map[string]string, special bool) {
	variables = map[string]string{}
	for _, name := range networkVariables {
		if value := os.Getenv(name); value != "" {
			variables[name], special = value, special || !strings.EqualFold(name, "NO_PROXY")
		}
	}
	if !special {
		variables = nil
	}
	return variables, special || os.Getenv("NODE_EXTRA_CA_CERTS") != ""
}

func (w Wrapper) network(url string) map[string]string {
	if strings.HasPrefix(url, "http:") {
		return nil
	}
	return w.Network
}

var (
	credential = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)authorization|auth$|key$|token$|secret$|password$|^cookie$`)
	})
	// connects matches a key that may change how the client itself connects or signs in.
	connects = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)auth(?:$|[^o]|oriz)|token|header|audience|account|credential|secret|key$|cert|tls|ssl|proxy|request_?init|^transport`)
	})
	// placeholder matches the clients' ways to name a variable, and their other placeholders.
	placeholder = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}|\{env:(\w+)\}|\$([A-Z_][A-Z0-9_]*\b)|\$\{[^}]*\}|\{file:[^}]*\}`)
	})
)

// wrapRemote wraps an entry that holds its own credential, or whose handshake has worked.
func (w Wrapper) wrapRemote(f File, e entry) step {
	if reason := w.remoteObstacle(f, e); reason != "" {
		return w.leaveUntil(f, reason)
	}
	s, ok := w.asStdio(e)
	if !ok {
		return w.leaveUntil(f, "its headers or keys are written in a way that uninstall could not give back; write them as plain names and strings")
	}
	remote, unknown := e.remote()
	// Behind a proxy or a private authority, a credential is not all that it takes. A helper is never run here.
	if e.hasCredential() && (!w.SpecialNetwork || e.get(helperKey) != nil || strings.HasPrefix(remote.URL, "http:")) || unknown != "" && hasCredential(e.address().text) {
		return s
	}
	bare, _, _ := strings.Cut(e.address().text, "?") // a sign-in does not depend on the query
	switch trial, tried := w.Tried[remote.Key()]; {
	case unknown != "":
		return w.leaveUntil(f, "it cannot be tried, since "+unknown+" has no value here; give it one")
	case w.Tried == nil:
		s.reason, s.untried = ifItWorks, &remote
	case !tried:
		return w.leaveUntil(f, "it was changed while it was being tried")
	case trial.SignIn && (isPrivate(bare) || remote.SignIn.ClientSecret != ""):
		return w.leaveUntil(f, trial.Failure+", which install offers when it is run without --yes")
	case trial.Failure != "":
		s = w.leaveUntil(f, trial.Failure)
		if trial.SignIn {
			s.fix = w.Hints.Command(w.Workspace, "login "+home.Quote(bare)+remote.SignIn.flags()) + " && " + s.fix
		}
	}
	return s
}

// remoteObstacle says why wrapping could break a remote entry, or gives "".
func (w Wrapper) remoteObstacle(f File, e entry) string {
	address := e.address()
	if !address.is(kindString) || !origin().MatchString(address.text) && !strings.ContainsAny(address.text[:min(1, len(address.text))], "${") {
		return "its URL is not an HTTP one"
	}
	strict := e.oneList || filepath.Base(filepath.Dir(f.Path)) == ".gemini" // opencode and Gemini CLI object to keys that they do not know
	for _, n := range e.children {
		switch parked := e.parks(n); {
		case n == address, n == e.transport(), n == e.oauthSwitch(), n.key == e.headersKey(), n == e.codex(bearerKey):
		case n.key == "command":
			return "it has both a command and a URL; remove one"
		case parked && strict:
			return fmt.Sprintf("it could not keep its %q once wrapped; remove that", n.key)
		// In env, the client would fill in a helper's ${…} before the shell could.
		case n.key == helperKey && (onWindows || !n.is(kindString) || strings.Contains(n.text, "${")),
			!parked && !slices.Contains(signInKeys, n.key) && connects().MatchString(n.key), n.key == headerVariablesKey && !e.inTOML:
			return fmt.Sprintf("its %q is a way to connect that only the client has; replace it by headers, or by a sign-in", n.key)
		}
	}
	for name, value := range w.network(address.text) {
		if strings.Contains(value, "@") {
			return name + " holds a password, which install does not copy into a file; unset it, or wrap the entry by hand"
		}
	}
	return ""
}

func (e entry) hasCredential() bool {
	headers := slices.Concat(e.get(e.headersKey()).members(), e.codex(headerVariablesKey).members())
	return e.codex(bearerKey) != nil || e.get(helperKey) != nil || slices.ContainsFunc(headers, func(h *node) bool { return credential().MatchString(h.key) && strings.TrimSpace(h.text) != "" })
}

// hasCredential reports whether a URL's query names one.
func hasCredential(address string) bool {
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // the pairs that it could read will do
	for name := range values {
		if credential().MatchString(name) {
			return true
		}
	}
	return false
}

// remote fills in an entry's placeholders as its client would, and names one that it could not.
func (e entry) remote() (r Remote, unknown string) {
	expand := func(n *node) string {
		if e.inTOML {
			return n.text
		}
		return placeholder().ReplaceAllStringFunc(n.text, func(text string) string {
			match := placeholder().FindStringSubmatch(text)
			value := os.Getenv(cmp.Or(match[1], match[3], match[4]))
			if value == "" && match[2] == "" && match[4] == "" { // a bare $WORD may be just that, and a secret
				unknown = text
			} else if value == "" && match[4] != "" {
				return text
			}
			return cmp.Or(value, strings.TrimPrefix(match[2], ":-"))
		})
	}
	r = Remote{Name: e.key, URL: strings.TrimSpace(expand(e.address())), Header: http.Header{}}
	for _, h := range e.get(e.headersKey()).members() {
		r.Header.Set(h.key, strings.TrimSpace(expand(h)))
	}
	if token := e.codex(bearerKey); token != nil {
		r.Header.Set("Authorization", "Bearer "+os.Getenv(token.text))
	}
	for _, h := range e.codex(headerVariablesKey).members() {
		if value := os.Getenv(h.text); value != "" {
			r.Header.Set(h.key, value)
		}
	}
	missing := unknown // a sign-in that is already there needs none of the rest
	r.SignIn = e.signIn(expand)
	return r, missing
}

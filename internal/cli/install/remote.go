package install

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/record/redact"
)

// A remote entry becomes a stdio one by renaming its keys where they stand: the
// URL's to "command", and the headers' to "env". So no credential moves, or
// reaches a command line, and the client expands its placeholders as before.

// portable are the keys of a remote entry that either are renamed or mean the
// same for a stdio server. Any other may be a way of signing in.
const portable = "type url httpUrl headers http_headers bearer_token_env_var description gallery version " +
	"enabled disabled required trust timeout startup_timeout_sec tool_timeout_sec " +
	"tools includeTools excludeTools enabled_tools disabled_tools autoApprove alwaysAllow"

var (
	plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]+$`) })
	signsIn   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^authorization$|api[-_]?key$`) })
	// A user, a query, a placeholder, or a part of the path as long as a token.
	privateURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[@?#$]|//[^/]*/.*[^/]{20}`) })
)

func (e entry) address() *node { return cmp.Or(e.get("httpUrl"), e.get("url"), e.get("serverUrl")) }

func (e entry) headersKey() string {
	if e.inTOML {
		return "http_headers"
	}
	return "headers"
}

// headerVariable names the variable for a header. It also records the URL's key.
func headerVariable(urlKey, header string) string {
	return strings.ToUpper(urlKey + "_HEADER_" + strings.ReplaceAll(header, "-", "_"))
}

func bearerHeader(variable string) string { return "Authorization: Bearer ${" + variable + "}" }

// remoteObstacle says why wrapping could break a remote entry, or gives "".
func (w Wrapper) remoteObstacle(e entry) string {
	address, kind, headers := e.address(), e.get("type"), e.get(e.headersKey()).members()
	hasToken := e.inTOML && e.get("bearer_token_env_var") != nil
	if !hasToken && !slices.ContainsFunc(headers, func(h *node) bool { return signsIn().MatchString(h.key) }) {
		return "the client may sign in to it by its own OAuth"
	}
	for _, n := range e.children {
		if !slices.Contains(strings.Fields(portable), n.key) || n.key == "url" && n != address {
			return fmt.Sprintf("its %q may be for the client's own OAuth, or mean something else once wrapped", n.key)
		}
	}
	u, err := url.Parse(address.text)
	switch {
	case privateURL().MatchString(address.text) || redact.Text(address.text) != address.text:
		return "its URL may hold a secret, which would show in the list of processes"
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "its URL is not an HTTP one"
	case slices.Contains(strings.Split(u.Path, "/"), "sse"), kind != nil && !kind.says("http"),
		kind == nil && address.key == "url" && !e.inTOML && !strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), "/mcp"):
		return `it may speak the older HTTP+SSE; if it speaks Streamable HTTP, give it "type": "http"`
	case w.Network != "" && u.Scheme == "https":
		return w.Network + " is set, and the client may reach it in a way that decklog would not"
	}
	return ""
}

func (w Wrapper) wrapRemote(e entry) step {
	if reason := w.remoteObstacle(e); reason != "" {
		return leave("a remote server; " + reason)
	}
	address, headers, r := e.address(), e.get(e.headersKey()), respelling{entry: e}
	head, tail := slices.Concat([]string{"run", "--name", e.key}, w.flags(e), []string{"--url"}), []string{}
	seen := map[string]bool{}
	for _, h := range headers.members() {
		variable := headerVariable(address.key, h.key)
		r.failed = r.failed || !h.is(kindString) || !plainName().MatchString(h.key) || seen[variable]
		seen[variable], tail = true, append(tail, "--header-env", h.key+"="+variable)
		r.rename(h, variable)
	}
	if token := e.get("bearer_token_env_var"); token != nil && e.inTOML {
		r.failed = r.failed || !token.is(kindString) || !plainName().MatchString(token.text) || strings.Contains(token.text, "-") ||
			seen[headerVariable(address.key, "Authorization")]
		tail = append(tail, "--header", bearerHeader(token.text))
		r.rename(token, "env_vars")
		r.edits = append(r.edits, replace(token, "["+e.written(token)+"]"))
	}
	r.failed = r.failed || len(headers.members()) == 0 && headers != nil
	r.rename(headers, "env")
	r.rename(address, "command")
	r.retype("http", "stdio")
	if r.failed {
		return leave("a remote server; its headers or keys are written in a way that uninstall could not give back")
	}
	args := slices.Concat(quote(head...), []string{e.written(address)}, quote(tail...))
	shown := shownURL(address.text)
	return step{
		outcome: Wrapped,
		argv:    slices.Concat([]string{w.Binary}, head, []string{address.text}, tail),
		edits:   append(r.edits, replace(address, quote(w.Binary)[0]), e.addArgs(address, args)),
		before:  shown, after: redact.Command(append([]string{w.Binary}, head...)) + " " + shown + " (its headers move to env)",
	}
}

// unwrapRemote undoes wrapRemote for an entry whose --url is args[at].
func (e entry) unwrapRemote(at int) step {
	items, env, tokens := e.args.items(), e.get("env"), e.get("env_vars")
	urlKey, r := "url", respelling{entry: e}
	headers, bearers := 0, 0
	for i, flag := range items[:len(items)-1] {
		switch value := items[i+1].text; {
		case flag.says("--header-env"):
			name, variable, _ := strings.Cut(value, "=")
			if variable == headerVariable("httpUrl", name) {
				urlKey = "httpUrl"
			}
			r.failed = r.failed || env.get(variable) == nil || variable != headerVariable(urlKey, name)
			r.rename(env.get(variable), name)
			headers++
		case flag.says("--header") && len(tokens.items()) == 1 && value == bearerHeader(tokens.items()[0].text):
			r.rename(tokens, "bearer_token_env_var")
			r.edits = append(r.edits, replace(tokens, e.written(tokens.items()[0])))
			bearers++
		case strings.HasPrefix(flag.text, "--header"):
			r.failed = true
		}
	}
	r.rename(env, e.headersKey())
	r.rename(e.command, urlKey)
	r.retype("stdio", "http")
	// Any other variable would be sent to the server as a header.
	if r.failed || headers+bearers == 0 || headers != len(env.members()) || bearers != len(tokens.items()) {
		return leave("a remote server that was wrapped by hand, or whose headers or env were changed since")
	}
	shown := shownURL(items[at+1].text)
	return step{
		outcome: Unwrapped,
		edits:   slices.Concat(r.edits, e.drop(e.args), []edit{replace(e.command, e.written(items[at+1]))}),
		before:  redact.Command(e.argv()[:at+2]) + " " + shown, after: shown,
	}
}

// shownURL leaves out all but the scheme and the host.
func shownURL(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return "…"
	}
	return u.Scheme + "://" + u.Host + "/…"
}

// respelling collects edits of single words, inside whatever quotes they have.
type respelling struct {
	entry
	edits  []edit
	failed bool
}

func (r *respelling) swap(end int, old, word string) {
	before := strings.TrimRight(r.file[:end], `"'`)
	r.failed = r.failed || !strings.HasSuffix(before, old) // it is written with escapes
	r.edits = append(r.edits, edit{len(before) - len(old), len(before), word})
}

func (r *respelling) rename(n *node, key string) {
	if n == nil {
		return
	}
	for _, end := range n.mentions {
		r.swap(end, n.key, key)
	}
}

func (r *respelling) retype(old, word string) {
	if kind := r.get("type"); kind != nil {
		r.swap(kind.end, old, word)
	}
}

package install

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/record/redact"
)

// A remote entry becomes a stdio one by renaming its keys where they stand: the
// URL's to "command", and the headers' to "env". So no credential reaches a
// command line, and the client expands its placeholders as before.

const (
	// wasFlag lists the entry's words that nothing else records. "decklog run" ignores it.
	wasFlag = "--was"
	// urlVariable holds a URL that may be a secret.
	urlVariable = "MCP_SERVER_URL"
	// helperKey is Claude Code's command that prints headers, and helperVariable holds it.
	helperKey, helperVariable, helperFlag = "headersHelper", "MCP_HEADERS_HELPER", "--headers-helper-env"
	// parkedPrefix sets a key aside.
	parkedPrefix = "unused_"

	bearerKey, variablesKey, headerVariablesKey = "bearer_token_env_var", "env_vars", "env_http_headers" // Codex's
)

var (
	urlKeys       = []string{"httpUrl", "url", "serverUrl"} // the first that an entry has counts
	signInKeys    = []string{"oauth", "auth", "scopes", "oauth_resource"}
	oauthSwitches = []string{"false", "{}"}
	stdioKeys     = []string{"args", "env", "environment", "envFile", "cwd", variablesKey}

	plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]+$`) })
	// A user, a query, a placeholder, or a part of the path as long as a token.
	privateURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[@?#${]|//[^/]*/.*[^/]{20}`) })
)

func isPrivate(url string) bool {
	return privateURL().MatchString(url) || redact.Text(url) != url || redact.PathMayHoldKey(url[len(origin().FindString(url)):])
}

// address is a remote entry's URL, or nil.
func (e entry) address() (n *node) {
	if e.transport().says("stdio") || e.transport().says("local") {
		return nil
	}
	for _, key := range urlKeys {
		n = cmp.Or(n, e.get(key))
	}
	return n
}

func (e entry) transport() *node {
	return cmp.Or(e.get("type"), e.get("transport"), e.get("transportType"))
}

func (e entry) headersKey() string {
	if e.inTOML {
		return "http_headers"
	}
	return "headers"
}

// codex returns a key that only Codex reads.
func (e entry) codex(key string) *node {
	if !e.inTOML {
		return nil
	}
	return e.get(key)
}

// isOurs reports whether a variable is one that install adds to a remote entry.
func isOurs(variable *node) bool {
	return variable.key == urlVariable || variable.key == helperVariable || slices.Contains(networkVariables, variable.key)
}

// keptEnv is a remote entry's own env, unless that must make way for the headers.
func (e entry) keptEnv() *node {
	env := e.get(e.envKey())
	if !env.is(kindTable) || e.get(e.headersKey()) != nil || slices.ContainsFunc(env.members(), isOurs) {
		return nil
	}
	return env
}

// oauthSwitch is opencode's "oauth" where it holds no settings. opencode refuses the key in a
// local entry under any name, so it is dropped, and --was has its value and its place.
func (e entry) oauthSwitch() *node {
	n, i := e.get("oauth"), slices.Index(e.children, e.get("oauth"))
	if !e.oneList || i < 1 || !slices.Contains(oauthSwitches, e.written(n)) ||
		e.addKey(e.children[i-1], n.key, e.written(n)).text != string(e.source[e.children[i-1].end:n.end]) {
		return nil
	}
	return n
}

// parks reports whether a key must be set aside, since a stdio server would take it up or refuse it.
func (e entry) parks(n *node) bool {
	return n != e.address() && n != e.keptEnv() && slices.Contains(slices.Concat(urlKeys, stdioKeys, []string{headerVariablesKey, helperKey}), n.key) ||
		slices.Contains(signInKeys, n.key) && (e.inTOML || e.oneList)
}

// headerVariable names the variable for a header. It also records the URL's key.
func headerVariable(urlKey, header string) string {
	return strings.ToUpper(urlKey + "_HEADER_" + strings.ReplaceAll(header, "-", "_"))
}

func bearerHeader(variable string) string { return "Authorization: Bearer ${" + variable + "}" }

// asStdio rewrites a remote entry, and reports whether uninstall could give it back.
func (w Wrapper) asStdio(e entry) (step, bool) {
	address, headers, r := e.address(), e.get(e.headersKey()), respelling{entry: e}
	for _, n := range e.children {
		r.failed = r.failed || strings.HasPrefix(n.key, parkedPrefix)
		if e.parks(n) && n != e.oauthSwitch() {
			r.rename(n, parkedPrefix+n.key)
		}
	}
	headerFlags, passed := r.headersToEnv()
	was := []string{address.key}
	if kind := e.transport(); kind != nil {
		r.require(kind.is(kindString) && plainName().MatchString(kind.text))
		stdio := "stdio"
		if e.oneList {
			stdio = "local"
		}
		r.swap(kind.end, kind.text, stdio)
		if !kind.says("http") {
			was = append(was, kind.text)
		}
	}
	if headers != nil && len(headers.members()) == 0 {
		was = append(was, headers.key)
	}
	if env := e.keptEnv(); env != nil {
		was = append(was, env.key)
	}
	if n := e.oauthSwitch(); n != nil {
		was = append(was, fmt.Sprintf("oauth=%s@%d", strings.Trim(e.written(n), "{}"), slices.Index(e.children, n)))
	}
	head := slices.Concat([]string{"run", "--name", e.key}, w.flags(e.keptEnv()))
	shown := redact.Command(append([]string{w.Binary}, head...)) + " --url " + shownURL(address.text)
	if len(was) > 1 || headers == nil && (e.codex(bearerKey) == nil || address.key != "url") {
		head = slices.Insert(head, 3, wasFlag, strings.Join(was, ","))
	}

	added := map[string]string{} // to env, as literals
	for name, value := range w.network(address.text) {
		added[name] = quote(value)[0]
	}
	target, literals := []string{"--url", address.text}, []string{`"--url"`, e.written(address)}
	if isPrivate(address.text) {
		target, added[urlVariable] = []string{"--url-env", urlVariable}, e.written(address)
		literals, shown = quote(target...), shown+" (its URL moves to env)"
	}
	if helper := e.get(helperKey); helper != nil {
		headerFlags, added[helperVariable] = append(headerFlags, helperFlag, helperVariable), e.written(helper)
	}
	if headerFlags != nil {
		shown += " (its headers move to env)"
	}
	args := slices.Concat(quote(head...), literals, quote(headerFlags...))
	r.rename(address, "command")
	if e.oneList {
		r.add(replace(address, list(append(quote(w.Binary), args...))))
	} else {
		r.add(replace(address, quote(w.Binary)[0]), e.addKey(address, "args", list(args)))
	}
	if token := e.codex(bearerKey); token != nil {
		r.rename(token, variablesKey)
		r.add(replace(token, list(passed)))
	} else if passed != nil {
		r.add(e.addKey(address, variablesKey, list(passed)))
	}
	r.addToEnv(added)
	if n := e.oauthSwitch(); n != nil {
		r.add(e.drop(e.node, n)...)
	}
	argv := slices.Concat([]string{w.Binary}, head, target, headerFlags)
	return step{outcome: Wrapped, argv: argv, edits: r.edits, before: shownURL(address.text), after: shown}, !r.failed
}

// headersToEnv returns the flags that make variables into headers again, and the
// literal names of those that Codex must pass on from its own environment.
func (r *respelling) headersToEnv() (flags, passed []string) {
	urlKey, headers, seen := r.address().key, r.get(r.headersKey()), map[string]bool{}
	claim := func(header string, value *node) string {
		variable := headerVariable(urlKey, header)
		r.require(value.is(kindString) && plainName().MatchString(header) && !seen[variable])
		seen[variable] = true
		return variable
	}
	pass := func(header string, name *node) {
		claim(header, name)
		r.require(plainName().MatchString(name.text) && !strings.Contains(name.text, "-"))
		passed = append(passed, r.written(name))
	}
	r.require(headers == nil || headers.is(kindTable))
	r.rename(headers, r.envKey())
	for _, h := range headers.members() {
		variable := claim(h.key, h)
		flags = append(flags, "--header-env", h.key+"="+variable)
		r.rename(h, variable)
	}
	if token := r.codex(bearerKey); token != nil {
		pass("Authorization", token)
		flags = append(flags, "--header", bearerHeader(token.text))
	}
	for _, h := range r.codex(headerVariablesKey).members() {
		pass(h.key, h)
		flags = append(flags, "--header-env", h.key+"="+h.text+"?") // Codex sends none while it is unset
	}
	return flags, passed
}

// addToEnv adds variables after the renamed headers or the entry's own, or in a new env.
func (r *respelling) addToEnv(literals map[string]string) {
	env := cmp.Or(r.get(r.headersKey()), r.keptEnv())
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(literals)) {
		switch members := env.members(); {
		case members != nil:
			added := r.addKey(members[len(members)-1], name, literals[name])
			added.text = strings.Replace(added.text, "http_headers.", "env.", 1) // in a dotted key
			r.add(added)
		case r.inTOML:
			pairs = append(pairs, name+" = "+literals[name])
		default:
			pairs = append(pairs, fmt.Sprintf("%q: %s", name, literals[name]))
		}
	}
	switch {
	case pairs == nil:
	case env == nil:
		r.add(r.addKey(r.address(), r.envKey(), "{"+strings.Join(pairs, ", ")+"}"))
	default:
		r.require(env.end > 0) // not an empty section of TOML
		r.add(insert(env.start+1, strings.Join(pairs, ", ")))
	}
}

var origin = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(https?://)(?:[^/?#]*@)?([^/?#@]*)`) })

// shownURL leaves out all but the scheme and the host.
func shownURL(text string) string {
	match := origin().FindStringSubmatch(text)
	if match == nil {
		return "…"
	}
	return redact.Text(match[1]+match[2]) + "/…"
}

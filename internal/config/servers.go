package config

import (
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
)

// Server is an upstream that the gateway serves. It has a Command or a URL.
// Command, Env, URL and Headers may hold secrets.
type Server struct {
	Name      string
	Command   []string
	Env       []string // NAME=value, added to the gateway's own
	URL       string
	Headers   http.Header
	Workspace string // "default" unless set
	Profiles  []Profile

	ClientCredentials ClientCredentials
	CallerHeader      string // tells a server at a URL who is calling
}

// ClientCredentials get a server's tokens with no person. The zero value is none.
type ClientCredentials struct {
	Issuer, ID      string
	Secret, KeyFile string // at most one
	AssertionFile   string // holds a JWT that a platform gives this workload
	Scope           string // separated by spaces
	NoResource      bool
}

// Profile is a narrower view of a server.
type Profile struct {
	Name     string
	ReadOnly bool
	Tools    []ToolGlob // empty shows every tool
	Propose  bool       // every change needs approval
}

// ProfileWait is how long a change waits for a person where only its profile asks for one.
const ProfileWait = defaultWait

const nameRule = `is named with letters, digits, "_", "-" and ".", and does not start with "."`

// isName reports whether s can stand as it is in a URL's path.
func isName(s string) bool { return madeOf(s, "_-.") && s[0] != '.' }

// madeOf reports whether s is one or more ASCII letters, digits and marks.
func madeOf(s, marks string) bool {
	return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"+marks) == ""
}

func readServers(v value) []Server {
	var servers []Server
	for _, e := range v.entries() {
		s := Server{Name: e.key, Workspace: call.DefaultWorkspace}
		e.value.fields(fields{
			"command":            func(v value) { s.Command = readCommand(v) },
			"env":                func(v value) { s.Env = readEnv(v) },
			"url":                func(v value) { s.URL = v.httpURL() },
			"headers":            func(v value) { s.Headers = readHeaders(v) },
			"client_credentials": s.ClientCredentials.read,
			"caller_header":      func(v value) { s.CallerHeader = readCallerHeader(v) },
			"workspace":          func(v value) { s.Workspace = v.text() },
			"profiles":           func(v value) { s.Profiles = readProfiles(v) },
		})
		switch {
		case !isName(s.Name):
			v.file.failf(e.line, "a server %s", nameRule)
		case (s.Command == nil) == (s.URL == ""):
			v.file.failf(e.line, "server%s needs either a command or a url", quoted(s.Name))
		case s.Command == nil && s.Env != nil, s.URL == "" && s.Headers != nil:
			v.file.failf(e.line, "server%s: env goes with a command, and headers with a url", quoted(s.Name))
		case s.URL == "" && (s.ClientCredentials.ID != "" || s.CallerHeader != ""):
			v.file.failf(e.line, "server%s: client_credentials and caller_header go with a url", quoted(s.Name))
		case s.ClientCredentials.ID != "" && s.Headers["Authorization"] != nil:
			v.file.failf(e.line, "server%s: give client_credentials or an Authorization header, not both", quoted(s.Name))
		}
		servers = append(servers, s)
	}
	return servers
}

func readCommand(v value) []string {
	words := v.some()
	argv := readEach(words, value.textOrEmpty)
	switch {
	case len(argv) == 0:
	case argv[0] == "", words[0].node == v.node && strings.Contains(argv[0], " "):
		v.failf("%s: expected the program and its arguments as a list, as in [npx, -y, some-server]", v.name)
	case strings.ContainsAny(argv[0], "/"+string(os.PathSeparator)):
		argv[0] = words[0].path()
	}
	return argv
}

func readEnv(v value) []string {
	var env []string
	for _, e := range v.entries() {
		if !madeOf(e.key, "_-.") {
			v.file.failf(e.line, `%s: expected "NAME: value"`, v.name)
		}
		env = append(env, e.key+"="+e.value.textOrEmpty())
	}
	return env
}

func readHeaders(v value) http.Header {
	headers := http.Header{}
	for _, e := range v.entries() {
		if !madeOf(e.key, "_-.") {
			v.file.failf(e.line, `%s: expected "Name: value"`, v.name)
		}
		text := strings.TrimSpace(e.value.textOrEmpty())
		if strings.ContainsAny(text, "\r\n\x00") {
			e.value.failf("%s: a header's value must be one line", e.value.name)
		}
		headers.Add(e.key, text)
	}
	return headers
}

func (c *ClientCredentials) read(v value) {
	v.fields(fields{
		"issuer":           func(v value) { c.Issuer = v.httpURL() },
		"client_id":        func(v value) { c.ID = v.text() },
		"client_secret":    func(v value) { c.Secret = strings.TrimSpace(v.text()) },
		"private_key_file": func(v value) { c.KeyFile = v.path() },
		"assertion_file":   func(v value) { c.AssertionFile = v.path() },
		"scopes":           func(v value) { c.Scope = strings.Join(readEach(v.some(), value.text), " ") },
		"resource":         func(v value) { c.NoResource = !v.boolean() },
	}, "issuer", "client_id")
	if c.Secret != "" && c.KeyFile != "" || c.Secret+c.KeyFile+c.AssertionFile == "" {
		v.failf("%s: give either client_secret or private_key_file, or an assertion_file", v.name)
	}
}

func readCallerHeader(v value) string {
	name := http.CanonicalHeaderKey(v.text())
	taken := slices.Contains(strings.Fields("Accept Authorization Connection Cookie Host Transfer-Encoding"), name)
	if !madeOf(name, "-") || taken || strings.HasPrefix(name, "Mcp-") || strings.HasPrefix(name, "Content-") {
		v.invalid("expected the name of a header that HTTP and MCP do not use, such as X-Caller")
	}
	return name
}

func readProfiles(v value) []Profile {
	var profiles []Profile
	for _, e := range v.entries() {
		if !isName(e.key) {
			v.file.failf(e.line, "a profile %s", nameRule)
		}
		p := Profile{Name: e.key}
		e.value.fields(fields{
			"read_only": func(v value) { p.ReadOnly = v.boolean() },
			"tools":     func(v value) { p.Tools = readEach(v.some(), value.toolGlob) },
			"propose":   func(v value) { p.Propose = v.boolean() },
		})
		profiles = append(profiles, p)
	}
	return profiles
}

package config

import (
	"errors"
	"path"
	"strings"
)

// Glob is a pattern for a name: * stands for any run of characters, dots and
// slashes too, ? for one, and [a-z] or [!a-z] for one of a set. Case matters.
type Glob struct {
	source  string
	pattern string // for path.Match; "" when source is a plain name
	written string
	literal string // a part that every match has, which spares most names path.Match
}

// path.Match stops * at a slash, so slashes are swapped for this on both sides.
const slash = "\x00"

// parseGlob checks a pattern. Its errors do not quote it.
func parseGlob(s string) (Glob, error) {
	g := Glob{source: s, written: s}
	switch {
	case s == "":
		return g, errors.New("a name is missing")
	case strings.ContainsAny(s, ",{}"):
		return g, errors.New("one pattern cannot list several names: write a list, as in [a, b]")
	case !strings.ContainsAny(s, "*?[]"):
		return g, nil
	}
	g.pattern = strings.NewReplacer("/", slash, `\`, `\\`, "[!", "[^").Replace(s)
	plain, _, _ := strings.Cut(s, "[")
	for part := range strings.FieldsFuncSeq(plain, func(c rune) bool { return c == '*' || c == '?' || c == '/' || c == 0 }) {
		if len(part) > len(g.literal) {
			g.literal = part
		}
	}
	if _, err := path.Match(g.pattern, ""); err != nil || strings.Count(s, "[") != strings.Count(s, "]") {
		return g, errors.New("bad pattern: a set looks like [abc] or [a-z]")
	}
	return g, nil
}

// Match reports whether the whole name fits.
func (g Glob) Match(name string) bool {
	if g.pattern == "" {
		return name == g.source
	}
	if !strings.Contains(name, g.literal) {
		return false
	}
	ok, _ := path.Match(g.pattern, strings.ReplaceAll(name, "/", slash))
	return ok
}

// Source returns the pattern with its variables expanded.
func (g Glob) Source() string { return g.source }

// String returns the pattern as it was written, for display.
func (g Glob) String() string { return g.written }

// ToolGlob is a pattern for a tool: "tool", or "server/tool" for one server's.
// It splits at the last slash, since servers' own names often hold one.
type ToolGlob struct {
	whole, server, tool Glob
}

// parseToolGlob checks a pattern. Its errors do not quote it.
func parseToolGlob(s string) (ToolGlob, error) {
	g := ToolGlob{whole: Glob{source: s, written: s}}
	var serverErr, toolErr error
	if i := strings.LastIndexByte(s, '/'); i >= 0 {
		g.server, serverErr = parseGlob(s[:i])
		s = s[i+1:]
	}
	g.tool, toolErr = parseGlob(s)
	switch {
	case serverErr != nil:
		return g, serverErr
	case strings.Contains(s, "|") || strings.HasPrefix(s, "^") || strings.HasSuffix(s, "$"):
		return g, errors.New("a pattern is a glob such as delete_*, not a regular expression")
	}
	return g, toolErr
}

// Match reports whether the pattern covers this server's tool. It also covers
// a tool whose own name is the pattern's text, slash and all.
func (g ToolGlob) Match(server, tool string) bool {
	return g.tool.Match(tool) && (g.server.source == "" || g.server.Match(server)) || g.whole.Match(tool)
}

// JoinedPrefix starts the name that Claude Code and Codex give to a server's tool.
const JoinedPrefix = "mcp__"

// Covers is Match for a rule. It also reads mcp__server__tool as server/tool, so
// that a rule by the agent's name for a tool still holds once its server is wrapped.
// The server must be spelled out: an agent's own tools have one too.
func (g ToolGlob) Covers(server, tool string) bool {
	if g.server.source == "" && strings.HasPrefix(g.tool.source, JoinedPrefix) {
		for _, hyphen := range [...]string{"-", "_"} { // Codex writes the second
			prefix := JoinedPrefix + strings.ReplaceAll(server, "-", hyphen) + "__"
			if strings.HasPrefix(g.tool.source, prefix) && g.tool.Match(prefix+strings.ReplaceAll(tool, "-", hyphen)) {
				return true
			}
		}
	}
	return g.Match(server, tool)
}

// NamesMethod reports whether the pattern spells out an MCP method of this server's,
// as "resources/read", "tasks/*" and "shop/prompts/get" do. One that can be read as
// naming this server's tools, such as "*" or "shop/*", does not.
func (g ToolGlob) NamesMethod(server, method string) bool {
	i := strings.LastIndexByte(method, '/')
	return i > 0 && g.server.source != "" && !g.server.Match(server) && g.tool.Match(method[i+1:]) &&
		(g.server.Match(method[:i]) || g.server.Match(server+"/"+method[:i]))
}

// Specificity is higher for a narrower pattern. A plain tool name beats any
// glob, then the glob with more plain characters wins, then naming a server.
func (g ToolGlob) Specificity() int {
	score := maxFileSize
	if g.tool.pattern != "" {
		s := g.tool.source
		score = len(s) - strings.Count(s, "*") - strings.Count(s, "?")
	}
	switch {
	case g.server.source == "":
		return 3 * score
	case g.server.pattern != "":
		return 3*score + 1
	}
	return 3*score + 2
}

// Source returns the pattern with its variables expanded.
func (g ToolGlob) Source() string { return g.whole.source }

// String returns the pattern as it was written, for display.
func (g ToolGlob) String() string { return g.whole.written }

func (v value) glob() Glob {
	g, err := parseGlob(v.text())
	if err != nil {
		v.invalid(err.Error())
	}
	g.written = v.written()
	return g
}

func (v value) toolGlob() ToolGlob {
	g, err := parseToolGlob(v.text())
	if err != nil {
		v.invalid(err.Error())
	}
	g.whole.written = v.written()
	return g
}

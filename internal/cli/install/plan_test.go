package install

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

func usual(t *testing.T) Wrapper {
	dir := t.TempDir()
	return Wrapper{Binary: filepath.Join(dir, "my bin", "decklog"), Home: dir, UsualHome: true}
}

func planFor(t *testing.T, do func(File) (Plan, error), name, text string) (Plan, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return do(File{Path: path})
}

func edited(t *testing.T, do func(File) (Plan, error), name, text string) string {
	t.Helper()
	p, err := planFor(t, do, name, text)
	if err != nil {
		t.Fatal(err)
	}
	return p.New
}

// decode reads a file as its client would, with none of this package's code.
func decode(t *testing.T, name, text string) (doc map[string]any) {
	t.Helper()
	data := []byte(strings.TrimPrefix(text, "\ufeff") + "\n")
	var err error
	if filepath.Ext(name) == ".toml" {
		err = toml.Unmarshal(data, &doc)
	} else if data, err = hujson.Standardize(data); err == nil {
		err = json.Unmarshal(data, &doc)
	}
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return doc
}

var savedAs = map[string]func(string) string{
	"plain":            strings.Clone,
	"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
	"BOM":              func(s string) string { return "\ufeff" + s },
	"tabs":             strings.NewReplacer("  ", "\t").Replace,
	"no final newline": strings.TrimSpace,
	"Notepad":          func(s string) string { return "\ufeff" + strings.ReplaceAll(strings.TrimSpace(s), "\n", "\r\n") },
}

func TestRoundTripOfEachClientsFile(t *testing.T) {
	for name, servers := range map[string][]string{
		"claude_desktop.json": {"mcpServers|files", "mcpServers|shop"},
		"claude_code.json":    {"mcpServers|memory", "projects|/srv/app|mcpServers|db"},
		"cursor.json":         {"mcpServers|box", "mcpServers|données <&>", "mcpServers|port"},
		"vscode.json":         {"servers|git", "servers|local"},
		"gemini.json":         {"mcpServers|python", "mcpServers|blank"},
		"codex.toml":          {"mcp_servers|dotted", "mcp_servers|docs", "mcp_servers|my.shop", "mcp_servers|last"},
		"codex_inline.toml":   {"mcp_servers|one", "mcp_servers|two"},
	} {
		sample, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		for form, save := range savedAs {
			t.Run(name+"/"+form, func(t *testing.T) {
				w, original := usual(t), save(strings.ReplaceAll(string(sample), "\r\n", "\n"))
				w.Tried = map[string]Trial{} // no remote server has worked
				wrapped := edited(t, w.Install, name, original)

				want := decode(t, name, original)
				for _, path := range servers {
					server, keys := want, strings.Split(path, "|")
					for _, key := range keys {
						server = server[key].(map[string]any)
					}
					args, _ := server["args"].([]any)
					head := []any{"run", "--name", keys[len(keys)-1]}
					if args != nil && len(args) == 0 {
						head = append(head, keepArgs)
					}
					server["args"] = append(append(head, "--", server["command"]), args...)
					server["command"] = w.Binary
				}
				if got := decode(t, name, wrapped); !reflect.DeepEqual(got, want) {
					t.Errorf("the client reads\n%v, want\n%v", got, want)
				}
				if crlf := strings.Count(wrapped, "\r\n"); crlf > 0 && crlf != strings.Count(wrapped, "\n") {
					t.Errorf("mixed line endings in %q", wrapped)
				}
				if again := edited(t, w.Install, name, wrapped); again != wrapped {
					t.Errorf("a second install gives\n%s", again)
				}

				moved := Wrapper{Binary: usual(t).Binary, Home: w.Home, Config: filepath.Join(w.Home, "a.yaml"), Tried: w.Tried}
				repointed := edited(t, moved.Install, name, wrapped)
				if fresh := edited(t, moved.Install, name, original); !reflect.DeepEqual(decode(t, name, repointed), decode(t, name, fresh)) {
					t.Errorf("after a move\n%s\nwant\n%s", repointed, fresh)
				}
				for _, text := range []string{original, wrapped, repointed} {
					if got := edited(t, w.Uninstall, name, text); got != original {
						t.Errorf("uninstall gives\n%q, want\n%q", got, original)
					}
				}
			})
		}
	}
}

func TestOtherShapesOfEntry(t *testing.T) {
	const run = `"run", "--name", "a", "--", "npx"`
	for _, c := range []struct{ name, original, want string }{
		{"zed.json", `{"context_servers": {"a": {"command": "npx", "args": ["-y"]}}}`, `{"context_servers": {"a": {"command": "/bin/decklog", "args": [` + run + `, "-y"]}}}`},
		{"older zed.json", `{"context_servers": {"a": {"command": {"path": "npx"}}}}`, `{"context_servers": {"a": {"command": {"path": "/bin/decklog", "args": [` + run + `]}}}}`},
		{"opencode.json", `{"mcp": {"timeout": {}, "a": {"type": "local", "command": ["npx"]}}}`, `{"mcp": {"timeout": {}, "a": {"type": "local", "command": ["/bin/decklog", ` + run + `]}}}`},
		{"opencode 2.json", `{"mcp": {"servers": {"a": {"command": [ "npx", "-y" ]}}}}`, `{"mcp": {"servers": {"a": {"command": [ "/bin/decklog", ` + run + `, "-y" ]}}}}`},
		{".mcp.json", `{"a": {"command": "npx"}}`, `{"a": {"command": "/bin/decklog", "args": [` + run + `]}}`},
		{"codex.toml", `mcp_servers.a = {command = "npx", environment_id = "local"}`, `mcp_servers.a = {command = "/bin/decklog", args = [` + run + `], environment_id = "local"}`},
	} {
		roundTrip(t, inBin, c.name, c.original, c.want)
	}
}

// roundTrip holds that install gives what is wanted, once, and that uninstall undoes it, also after a move.
func roundTrip(t *testing.T, w Wrapper, name, original, want string) {
	for form, save := range savedAs {
		t.Run(name+"/"+form, func(t *testing.T) {
			wrapped := edited(t, w.Install, name, save(original))
			if wrapped != save(want) {
				t.Fatalf("install gives\n%s\nwant\n%s", wrapped, want)
			}
			if again := edited(t, w.Install, name, wrapped); again != wrapped {
				t.Errorf("a second install gives\n%s", again)
			}
			moved := edited(t, Wrapper{Binary: "/opt/decklog", Home: "/h"}.Install, name, wrapped)
			if !strings.Contains(moved, `"--home", "/h", "--`) || strings.Contains(moved, w.Binary) {
				t.Errorf("with another binary and home\n%s", moved)
			}
			for _, text := range []string{wrapped, moved} {
				if got := edited(t, w.Uninstall, name, text); got != save(original) {
					t.Errorf("uninstall gives\n%s", got)
				}
			}
		})
	}
}

func TestUninstallKeepsLaterEdits(t *testing.T) {
	for _, c := range []struct{ name, entry, want string }{
		{"an argument", `"args": [ "run", "--name", "a", "--", "a", "-v" ]`, `"args": [ "-v" ]`},
		{"a key in between", `"env": {}, "args": [ "run", "--", "a" ]`, `"env": {}`},
		{"a comment before the list", `/* a, b */ "args": ["run", "--", "a"], "env": {}`, `/* a, b */ "env": {}`},
		{"a comment before the last key", `"env": {}, /* a, b */ "args": ["run", "--", "a"]`, `"env": {} /* a, b */ `},
		{"a comment in the list", `"args": ["run", "--", "a" /* why */]`, `"args": [ /* why */]`},
		{"a comment", `"args": ["run", "--", "a", /* why */ "-v"]`, `"args": [/* why */ "-v"]`},
		{"a comment before a comma", `"args": ["run" /* a, b */, "--", "a", "-v"]`, `"args": ["-v"]`},
		{"a flag of ours", `"args": ["run", "--read-only", "--", "a", "--", "-v"]`, `"args": ["--", "-v"]`},
		{"a flag before run", `"args": ["--home", "/h", "--config=c.yaml", "run", "--", "a", "-v"]`, `"args": ["-v"]`},
		{"a new layout of no arguments", "\"args\": [\n\t\"run\",\n\t\"--\",\n\t\"a\"\n], \"env\": {}", `"env": {}`},
		{"a new layout of an empty list", "\"args\": [\n\t\"run\",\n\t\"--keep-args\",\n\t\"--\",\n\t\"a\"\n]", `"args": []`},
		{"a new layout", "\"args\": [\n\t\"run\",\n\t\"--name\",\n\t\"--\",\n\t\"--\",\n\t\"a\",\n\t\"-v\"\n]", "\"args\": [\n\t\"-v\"\n]"},
	} {
		got := edited(t, usual(t).Uninstall, "mcp.json", `{"servers": {"a": {"command": "decklog", `+c.entry+`}}}`)
		if want := `{"servers": {"a": {"command": "a", ` + c.want + `}}}`; got != want {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
	}
}

func TestUpdateSetsOnlyTheFlagsGiven(t *testing.T) {
	w := Wrapper{Binary: "/bin/decklog", Home: "/usual", UsualHome: true, Config: "/new.yaml", Workspace: "w"}
	got := edited(t, w.Install, "c.toml", `mcp_servers.a = {command = "decklog", args = ["run", "--home", "/h", "--config=/old.yaml", "--workspace", "v", "--", "a", "--config", "x"]}`)
	if want := `mcp_servers.a = {command = "decklog", args = ["run", "--home", "/h", "--config=/new.yaml", "--workspace", "w", "--", "a", "--config", "x"]}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestEntryWithItsOwnHomeVariableKeepsOurHome(t *testing.T) {
	w := usual(t)
	got := edited(t, w.Install, "mcp.json", `{"servers": {"a": {"command": "a", "env": {"HOME": "/jail"}}}}`)
	if !strings.Contains(got, strings.Join(quote("--home", w.Home, "--"), ", ")) {
		t.Errorf("got %s", got)
	}
}

func TestUnsafeEntriesAreLeftAlone(t *testing.T) {
	for entry, reason := range map[string]string{
		`{"command": "a", "environment_id": "devbox"}`:                 "another machine",
		`{"url": "https://a.example/mcp", "environment_id": "devbox"}`: "another machine",
		`{"settings": {}}`:                                               "extension",
		`{"command": ["a"]}`:                                             "no command",
		`{"command": "a", "args": "-v"}`:                                 "not a list",
		`{"command": "npx -y server"}`:                                   "space",
		`{"command": "C:\\bin\\Decklog.exe", "args": ["mcp"]}`:           "decklog itself",
		`{"command": "decklog", "args": ["--home", "run", "mcp"]}`:       "decklog itself",
		`{"command": "a", "sandboxEnabled": true}`:                       "sandbox",
		`{"command": "node", "dev": {"debug": {"type": "node"}}}`:        "debugger",
		`{"command": "a", "experimental_environment": "remote"}`:         "another machine",
		`{"command": "a", "command": "decklog", "args": ["run", "--x"]}`: "already wrapped",
	} {
		p, err := planFor(t, usual(t).Install, "mcp.json", `{"servers": {"a": `+entry+`}}`)
		if err != nil || p.New != p.Old || !slices.ContainsFunc(p.Changes, func(c Change) bool { return strings.Contains(c.Reason, reason) }) {
			t.Errorf("%s: got %+v, %v; want the reason %q", entry, p.Changes, err, reason)
		}
	}
}

func TestFaultsAreNamedAndNotQuoted(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.json", "{\n\"token\": hunter2}", "it is not valid JSON at line 2, column 10"},
		{"a.json", `["hunter2"]`, "it is not a JSON object"},
		{"a.json", "\xff\xfe{\x00}\x00", "it is saved as UTF-16; save it as UTF-8"},
		{"a.json", strings.Repeat("[", maxBrackets+1), "it has more than 250000 opening brackets"},
		{"a.toml", "a = 1\ntoken = hunter2", "it is not valid TOML at line 2, column 9"},
		{"a.toml", "hunter2 = 1\nhunter2 = 2", "it is not valid TOML at line 2, column 1"},
	} {
		if _, err := planFor(t, usual(t).Install, c.name, c.text); err == nil || err.Error() != c.want {
			t.Errorf("%q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestLoneCarriageReturnEndsAComment(t *testing.T) {
	p, err := planFor(t, usual(t).Install, "a.json", "// mine\r{\"servers\": {\"a\": {\"command\": \"a\"}}}\r")
	if err != nil || len(p.Changes) != 1 || p.Changes[0].Outcome != Wrapped {
		t.Errorf("got %+v, %v", p.Changes, err)
	}
}

func TestFilesWithNoServers(t *testing.T) {
	for _, text := range []string{"", "\ufeff\r\n", "// later", `{"statusLine": {"command": "a"}}`, `{"mcpServers": null, "projects": [], "servers": {"a": 1}}`} {
		if p, err := planFor(t, usual(t).Install, "a.json", text); err != nil || p.New != text || p.Changes != nil {
			t.Errorf("%q: got %+v, %v", text, p, err)
		}
	}
}

package policy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/meaning"
)

// machine makes the files that testdata/presets/README.md describes.
func machine(t *testing.T) (home, project string) {
	if runtime.GOOS == "windows" {
		t.Skip("the tables have Unix paths and links")
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	same(t, err, nil)
	home = filepath.Join(root, "home")
	for _, entry := range strings.Fields(`.ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials other/notes.txt ../tmp/scratch
		shop/.env shop/.env.example shop/README.md shop/src/main.go shop/certs/server.key shop/certs/cert.pem
		shop/out>../other shop/notes.link>../other/notes.txt shop/dangling>../other/new.txt shop/settings>.env shop/code>src
		shop/loop>loop shortcut>shop`) {
		name, target, isLink := strings.Cut(entry, ">")
		name = filepath.Join(home, name)
		same(t, os.MkdirAll(filepath.Dir(name), 0o700), nil)
		if isLink {
			same(t, os.Symlink(target, name), nil)
		} else {
			same(t, os.WriteFile(name, nil, 0o600), nil)
		}
	}
	t.Setenv("TMPDIR", filepath.Join(root, "tmp"))
	return home, filepath.Join(home, "shop")
}

func shellCall(line string) Call {
	arguments, _ := json.Marshal(map[string]string{"command": line})
	return Call{Server: "claude-code", Tool: "Bash", Arguments: arguments}
}

// tableCall reads the call on a line of a table.
func tableCall(t *testing.T, line string) Call {
	tool, rest, _ := strings.Cut(line, " ")
	switch text := strings.ReplaceAll(rest, "⏎", "\n"); tool {
	case "$":
		return shellCall(text)
	case "sql":
		arguments, _ := json.Marshal(map[string]string{"query": text})
		return Call{Server: "db", Tool: "query", Arguments: arguments}
	}
	effect, arguments, _ := strings.Cut(rest, " ")
	c := Call{Server: "server", Tool: tool, Arguments: []byte(arguments)}
	if effect != "-" {
		var err error
		c.Effect, err = call.ParseEffect(effect)
		same(t, err, nil)
		c.Declared = c.Effect == call.Destructive
	}
	if !json.Valid(c.Arguments) {
		t.Fatalf("not JSON: %s", line)
	}
	return c
}

func TestPresetTables(t *testing.T) {
	home, project := machine(t)
	tables, _ := filepath.Glob("testdata/presets/*.txt")
	if len(tables) == 0 {
		t.Fatal("no tables")
	}
	for _, table := range tables {
		name, _, _ := strings.Cut(filepath.Base(table), ".")
		p := compiled(t, "use: "+name)
		text, err := os.ReadFile(table)
		same(t, err, nil)
		for i, line := range strings.Split(strings.NewReplacer("@project", project, "@home", home, "\r", "").Replace(string(text)), "\n") {
			want, rest, _ := strings.Cut(line, " ")
			if line == "" || want == "#" {
				continue
			}
			c := tableCall(t, rest)
			c.Project, c.Base = project, meaning.Base{Dir: project, Home: home}
			got, deny := "pass", p.Decide(c).Deny
			if deny != nil {
				got = "stop"
			}
			if got != want {
				t.Errorf("%s:%d: %s\n\tgot %s %+v", table, i+1, line, got, deny)
			}
		}
	}
}

func TestPresetCanWarnAskOrBeCopied(t *testing.T) {
	push := shellCall("git push -f")
	d := compiled(t, "use: [{preset: git-safe, enforce: false}]").Decide(push)
	same(t, d, Decision{Timeout: DefaultTimeout, Warnings: []call.Code{call.Denied}})
	same(t, compiled(t, "enforce: false\nuse: git-safe").Decide(push), d)
	same(t, compiled(t, "use: [{preset: git-safe, server: codex}]").Decide(push), Decision{Timeout: DefaultTimeout})

	d = compiled(t, "use: [{preset: git-safe, approval: true}]").Decide(push)
	if d.Deny != nil || d.Approval == nil || d.Approval.Rule != "git-safe" || d.Approval.Auto {
		t.Errorf("got %+v", d)
	}
	for _, preset := range config.Presets() {
		same(t, compiled(t, preset.Text).Decide(push), compiled(t, "use: "+preset.Name).Decide(push))
		for _, r := range compiled(t, preset.Text).rules {
			if r.when != nil && presetCondition(r.When.Source).needs != nil {
				same(t, presetCondition(r.When.Source).needs, r.when.needs)
			}
		}
	}
	for text, want := range map[string]string{
		"use: [gitsafe]":                                           `decklog.yaml:1: there is no preset "gitsafe"; the presets are git-safe, `,
		"use: [git-safe, git-safe]":                                "under use twice",
		"use: [{enforce: false}]":                                  `"preset" is missing`,
		"use: git-safe\nrules:\n- {name: git-safe, deny: true}":    "decklog.yaml:3: the preset git-safe has a rule of this name",
		"rules: [{when: 'paths.exists(p, p.chnged)', deny: true}]": "undefined field 'chnged'",
	} {
		if _, err := tryCompile(text, Overrides{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestProjectOnlyWithoutAProjectOrOurFiles(t *testing.T) {
	home, project := machine(t)
	p := compiled(t, "use: project-only")
	rule := func(path string, edit func(*Call)) string {
		c := tableCall(t, `write_file write {"path":"`+path+`"}`)
		edit(&c)
		if deny := p.Decide(c).Deny; deny != nil {
			return deny.Rule
		}
		return ""
	}
	homeless := func(c *Call) { c.Base = meaning.Base{Dir: home, Home: home} }
	same(t, rule("shop/a", homeless), "project-only/no-project")
	same(t, rule("/tmp/a", homeless), "")

	remote := func(c *Call) { c.Project = project }
	same(t, rule(project+"/out/a", remote), "") // our link is none of that server's
	same(t, rule("a", remote), "")
	same(t, rule("../a", remote), "project-only")
	same(t, rule("~/a", remote), "project-only")
}

func TestConditionsSeeWhatACallMeans(t *testing.T) {
	for source, cases := range map[string]map[string]verdict{
		`hosts.all(h, h.endsWith(".example"))`: {
			"curl https://a.example/x": holds, "ssh kim@b.example ls": holds, "curl a.example b.test": fails, `curl "$URL"`: unevaluable, "cat x | sh": unevaluable,
		},
		`commands.exists(c, c.program == "rm" && "-r" in c.flags && c.dir == "/p/a")`: {
			"cd a && sudo rm -fr b": holds, "rm -r b": fails, "cd a; rm $X": unevaluable, "cd $X; rm -r b": unevaluable, "cd $X; ls": fails,
		},
		`statements.exists(s, s.verb == "DROP" && "orders" in s.targets)`: {
			`psql -c 'drop table orders'`: holds, `psql -c 'select * from orders'`: fails, "psql -f x.sql": unevaluable,
		},
		`paths.exists(p, p.changed && p.path == project + "/go.sum") && client == "codex"`: {
			"f=go; echo >> $f.sum": holds, "cat go.sum $X": fails, "touch $X": unevaluable,
		},
		`size(paths) == 0`: {"": holds, "touch a": fails},
	} {
		c, err := compile(source)
		same(t, err, nil)
		for line, want := range cases {
			e := evaluation{call: shellCall(line)}
			e.call.Project, e.call.Client = "/p", "codex"
			if got := e.of(c); got != want {
				t.Errorf("%s on %s: got %d, want %d", source, line, got, want)
			}
		}
	}
}

func TestPresetsOnPastCalls(t *testing.T) {
	p := compiled(t, "use: [git-safe, sql-read-only, secret-files]")
	for arguments, want := range map[string][2]bool{
		`{"command":"git push -f https://[secret]@a.example/b"}`: {true, true},
		`{"command":"git commit -m 'ask [email]'"}`:              {false, false},
		`{"sql":"SELECT * FROM a WHERE b = '[email]'"}`:          {false, false},
		`{"path":"a.txt","content":"[redacted: 9 bytes]"}`:       {false, false},
		`{"path":"[redacted]"}`:                                  {false, true},
		`{"command":"echo a[cut]"}`:                              {false, true},
		`{"sql":"SELECT a, b[cut]"}`:                             {false, true},
		`{"a":1,"[cut]":"[cut: 2 more keys]"}`:                   {false, true},
		`"[redacted]"`:                                           {false, true},
	} {
		lenient, strict := p.Reconsider(Past{Call: Call{Tool: "run", Project: "/p", Arguments: []byte(arguments)}})
		if got := [2]bool{lenient.Deny != nil, strict.Deny != nil}; got != want {
			t.Errorf("%s: surely and possibly denied: got %v, want %v", arguments, got, want)
		}
	}
}

// BenchmarkPresets compares a call under no rules with the same under every preset.
func BenchmarkPresets(b *testing.B) {
	all := "use:\n"
	for _, p := range config.Presets() {
		all += "- " + p.Name + "\n"
	}
	plain := Call{Server: "shop", Tool: "get_order", Effect: call.Read, Arguments: []byte(`{"order_id":7,"items":[{"sku":"TEA-42","count":2}],"query":"green tea"}`)}
	shell := shellCall("cd src && go test ./... | tee out.txt && git push origin main")
	shell.Project, shell.Base.Dir = "/srv/shop", "/srv/shop"
	for _, c := range []struct {
		name, text string
		call       Call
	}{{"none", "", plain}, {"all", all, plain}, {"shell", all, shell}} {
		p := compiled(b, c.text)
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				p.Decide(c.call)
			}
		})
	}
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			compiled(b, all).Decide(shell)
		}
	})
}

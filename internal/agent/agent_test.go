package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/home"
)

func TestTheClientIsFoundThroughLaunchers(t *testing.T) {
	// Each chain goes up from our parent. A command line has | between its words,
	// and after < what Linux says of its stdin. Ours is the pipe p.
	for _, chain := range [][]string{
		{"*claude"},
		{"sh|-c|decklog run -- x", "npm exec @scope/decklog run", "*node|/opt/gemini/cli.js", "-zsh"},
		{"node|/x/node_modules/.bin/decklog|run", "node|--no-warnings|/usr/local/bin/npx|-y", "*codex"},
		{"/Users/me/.local/bin/uv|tool|uvx", "/Applications/Claude.app/Contents/Helpers/disclaimer|uvx", "*/Applications/Claude.app/Contents/MacOS/Claude"},
		{`C:\Windows\system32\CMD.EXE|/d|/s|/c|decklog`, `C:\Program Files\nodejs\node.exe|C:\npm\bin\npx-cli.js`, `cmd.exe|/c|npx`, `*C:\Code.exe`},
		{"pwsh.exe|-NoLogo|-File|start.ps1", "*python3.13|agent.py", "uv|run|agent.py"},
		{"/bin/bash|/home/me/start.sh", "*cursor"},
		{"*/bin/zsh|-l", "login"},
		{"ruby|launch.rb<p", "some-shim<p", "*python3|agent.py<q", "pytest<q"},
		{"bash|-lc|tee in.log & decklog run<q", "*claude<other"},
		{"*bash|agent.sh<other", "make<other"},
		{"sudo|decklog", "*env|orphaned"},
	} {
		all, want := []process{{identity: "us", parent: 1, stdin: "p"}}, ""
		for _, line := range chain {
			line, isClient := strings.CutPrefix(line, "*")
			if isClient {
				want = line
			}
			argv, stdin, _ := strings.Cut(line, "<")
			all = append(all, process{identity: line, parent: len(all) + 1, argv: strings.Split(argv, "|"), stdin: stdin})
		}
		if got := findClient(0, among(all)).identity; got != want {
			t.Errorf("the client of %q is %q, want %q", chain, got, want)
		}
	}
}

func among(all []process) func(int) (process, error) {
	return func(pid int) (process, error) {
		if pid >= len(all) {
			return process{}, errors.New("no such process")
		}
		return all[pid], nil
	}
}

func TestAYoungerProcessWithOurParentsPidIsNotOurClient(t *testing.T) {
	all := []process{{identity: "us", parent: 1, started: 5}, {identity: "stranger", parent: 2, started: 6}}
	if got := findClient(0, among(all)).identity; got != "us" {
		t.Errorf("the client is %q", got)
	}
}

func mkdir(t *testing.T, parts ...string) string {
	t.Helper()
	dir := filepath.Join(parts...)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	return RealPath(dir)
}

func join(t *testing.T, h home.Home) *Run {
	t.Helper()
	r, err := Join(h)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheProjectIsTheWorkTreeOrTheFolder(t *testing.T) {
	user := mkdir(t, t.TempDir())
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	mkdir(t, user, ".git")
	shop := filepath.Dir(mkdir(t, user, "shop", ".git"))
	notes := mkdir(t, user, "notes")
	for dir, want := range map[string]string{mkdir(t, shop, "src", "api"): shop, shop: shop, notes: notes, user: "", "/": ""} {
		t.Chdir(dir)
		if got := join(t, home.Home{Dir: user}).Project(); got != want {
			t.Errorf("in %s the project is %q, want %q", dir, got, want)
		}
	}
}

func TestANamedProjectBeatsTheRoot(t *testing.T) {
	h, project := home.Home{Dir: t.TempDir()}, mkdir(t, t.TempDir(), "shop")
	t.Setenv("DECKLOG_PROJECT", project+"/")
	r := join(t, h)
	if err := r.SetRoot(t.TempDir()); err != nil || r.Project() != project {
		t.Errorf("the project is %q, %v", r.Project(), err)
	}
	t.Setenv("DECKLOG_PROJECT", "shop")
	if _, err := Join(h); err == nil || !strings.Contains(err.Error(), "DECKLOG_PROJECT") {
		t.Errorf("a relative path gives %v", err)
	}
}

func TestAClientsProcessesShareItsRunAndRoot(t *testing.T) {
	t.Setenv("DECKLOG_RUN", "")
	t.Chdir("/")
	h, root := home.Home{Dir: t.TempDir()}, mkdir(t, t.TempDir(), "shop")
	asked, other := join(t, h), join(t, h)
	if err := asked.SetRoot(root); err != nil {
		t.Fatal(err)
	}
	if asked.ID != other.ID || asked.Project() != root || other.Project() != root {
		t.Errorf("runs %q and %q are in %q and %q", asked.ID, other.ID, asked.Project(), other.Project())
	}
	t.Setenv("DECKLOG_RUN", "nightly 42")
	if named := join(t, h); named.ID != "nightly 42" || named.Project() != "" {
		t.Errorf("the named run is %q, in %q", named.ID, named.Project())
	}
	t.Setenv("DECKLOG_RUN", "")
	asked.Leave()
	if later := join(t, h); later.Project() != "" || other.Project() != root {
		t.Errorf("afterwards the projects are %q and %q", later.Project(), other.Project())
	}
	t.Setenv("DECKLOG_RUN", "a\x1b[2J")
	if _, err := Join(h); err == nil || !strings.Contains(err.Error(), "DECKLOG_RUN") {
		t.Errorf("a bad id gives %v", err)
	}
}

func TestRootFolder(t *testing.T) {
	for uri, want := range map[string]string{
		"file:///work/my%20shop/": "/work/my shop", "file://localhost/work": "/work", "file:/work": "/work",
		"file:///work/c# 100%": "/work/c# 100%", "file:///c%3A/work": "C:/work",
		"https://example.com/work": "", "file:work": "",
	} {
		if got := filepath.ToSlash(RootFolder(uri)); got != want {
			t.Errorf("%s gives %q, want %q", uri, got, want)
		}
	}
}

func TestServerFolder(t *testing.T) {
	dir := mkdir(t, t.TempDir())
	notes := mkdir(t, dir, "notes")
	for _, c := range []struct {
		argv []string
		want string
	}{
		{[]string{"python", "-m", "notes"}, dir},
		{[]string{"npx", "-y", "server-filesystem", notes, dir}, notes},
		{[]string{"mcp-server-git", "--repository", "./notes"}, notes},
		{[]string{"go", "run", "./notes"}, dir},
		{[]string{"/usr/bin/docker", "run", "-i", "files", notes}, ""},
		{[]string{"npx", "mcp-remote@latest", "https://mcp.example.com"}, ""},
	} {
		if got := ServerFolder(c.argv, dir); got != c.want {
			t.Errorf("%q reads from %q, want %q", c.argv, got, c.want)
		}
	}
}

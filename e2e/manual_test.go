package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

var fence = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

// projectFiles reads the files that match the patterns, by their paths.
func projectFiles(t *testing.T, patterns ...string) map[string]string {
	files := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			files[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
	}
	return files
}

func manualPages(t *testing.T) map[string]string {
	return projectFiles(t, "README.md", "CHANGELOG.md", "docs/*.md", "docs/*/*.md")
}

func unspaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	anchors := map[string]bool{}
	for path, text := range pages {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
			words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
			anchors[path+"#"+strings.ReplaceAll(words, " ", "-")] = true
		}
	}
	check := func(from, target string) {
		if _, err := os.Stat(target); err != nil && !anchors[target] {
			t.Errorf("%s links to %s, which is not there", from, target)
		}
	}
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
			if link[1][0] == '#' {
				check(path, path+link[1])
			} else {
				check(path, filepath.Join(filepath.Dir(path), link[1]))
			}
		}
	}
	// Tests are left out, since they make up paths.
	for path, text := range projectFiles(t, "deploy/*", "*.go", "*/*.go", "*/*/*.go", "*/*/*/*.go", "*/*/*/*/*.go") {
		for _, link := range regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`).FindAllString(text, -1) {
			if !strings.HasSuffix(path, "_test.go") {
				check(path, filepath.Join(testenv.Root(), link))
			}
		}
	}
}

func TestManualGoIsFromCompiledExamples(t *testing.T) {
	t.Parallel()
	var compiled strings.Builder
	for _, text := range projectFiles(t, "example_test.go", "examples/*/main.go") {
		compiled.WriteString(unspaced(text))
	}
	for path, text := range manualPages(t) {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			if block[1] == "go" && !strings.Contains(compiled.String(), unspaced(block[2])) {
				t.Errorf("%s shows code that no example has:\n%s", path, block[2])
			}
		}
	}
}

// guideShell stands in for the reader's patience: serve waits until the gateway
// is ready, and save restarts it, since nothing says when a reload is done.
const guideShell = `
home=$(dirname "$(decklog check --json | cut -d '"' -f 6)")
serve() {
  decklog serve --listen %[1]s &
  trap 'kill $!' EXIT
  until curl -sf %[1]s/readyz > /dev/null; do kill -0 $!; sleep 0.1; done
}
save() {
  mkdir -p "$home" && cat > "$home/decklog.yaml"
  [ -z "$!" ] || { kill $!; wait; serve > /dev/null; }
}
`

// An agent's first run, for the guide to look back on: 24 dry runs and a real delete.
const agentAtWork = `
mkdir .claude shop && cd shop
echo '{"mcpServers": {"shop": {"command": "shop", "args": []}}}' > ../.claude.json
{
  echo '{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"claude-code","version":"1"}}}'
  echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
  request='{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"delete_order","arguments":%s}}\n'
  for n in $(seq 24); do printf "$request" "$n" '{"id":6}'; done
  printf "$request" 25 '{"id":7,"confirm":true}'
} | decklog run --name shop -- shop > /dev/null
`

// TestGuides types each guide's console blocks into one shell, and compares what
// they print with the page. A YAML block that starts with "# decklog.yaml" is saved.
func TestGuides(t *testing.T) {
	t.Parallel()
	for page, setUp := range map[string]string{"coding-agent.md": agentAtWork, "gateway.md": "", "reference/redaction.md": ""} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, "curl")
			address := unusedAddress(t)
			text := manualPages(t)[filepath.Join(testenv.Root(), "docs", page)]
			steps := guideSteps(strings.ReplaceAll(text, "127.0.0.1:7411", address))
			for i, printed := range typeSteps(t, fmt.Sprintf(guideShell, address)+setUp, steps) {
				if !steps[i].shows(printed) {
					t.Errorf("%s\nprinted\n%s\nbut the page shows\n%s", steps[i].command, printed, steps[i].shown)
				}
			}
		})
	}
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

type guideStep struct{ command, shown string }

var ulid = regexp.MustCompile(`\b[0-9A-Z]{26}\b`)

func guideSteps(page string) []guideStep {
	// A command goes on in indented lines.
	typed := regexp.MustCompile(`(?m)^\$ (.*\n(?:    .*\n)*)((?:[^$].*\n)*)`)
	var steps []guideStep
	for _, block := range fence.FindAllStringSubmatch(page, -1) {
		if strings.HasPrefix(block[2], "# decklog.yaml\n") {
			steps = append(steps, guideStep{command: "save <<'END'\n" + block[2] + "END\n"})
		}
		for _, step := range typed.FindAllStringSubmatch(block[2], -1) {
			command := ulid.ReplaceAllLiteralString(step[1], `$(decklog approvals list --json | cut -d '"' -f 4)`)
			steps = append(steps, guideStep{strings.Replace(command, "decklog serve &", "serve", 1), step[2]})
		}
	}
	return steps
}

// shows takes … for any text, and leaves out the ids, times and durations that vary.
func (s guideStep) shows(printed string) bool {
	varying := regexp.MustCompile(ulid.String() + `|\b[0-9a-f]{16}\b|\d{4}-\d\d-\d\d [\d:]{8}|\b[\d.]+(µs|ms|s)\b`)
	steady := func(text string) string { return unspaced(varying.ReplaceAllString(text, "_")) }
	pattern := regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(steady(s.shown)), ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(steady(printed))
}

// typeSteps returns what each step printed.
func typeSteps(t *testing.T, setUp string, steps []guideStep) []string {
	const separator = "--- end of step ---\n"
	var script, stderr strings.Builder
	script.WriteString(setUp)
	for _, step := range steps {
		script.WriteString(step.command + "echo " + separator)
	}
	bin := filepath.Dir(testenv.Build(t, "./cmd/decklog"))
	testenv.Build(t, "./examples/shop") // into the same folder

	dir := t.TempDir()
	state := filepath.Join(dir, ".local", "state")
	rig.NewHomeIn(t, filepath.Join(state, "decklog"), "") // for the end of a hook's chores
	shell := exec.CommandContext(t.Context(), testenv.Need(t, "sh"), "-ec", script.String())
	shell.Dir, shell.Stderr = dir, &stderr
	shell.Env = []string{"HOME=" + dir, "XDG_STATE_HOME=" + state, "PATH=" + bin + ":/usr/bin:/bin"}
	out, err := shell.Output()
	printed := strings.Split(string(out), separator)
	if err != nil || len(steps) == 0 {
		t.Fatalf("%v after %d of %d steps\n%s\n%s", err, len(printed)-1, len(steps), out, &stderr)
	}
	return printed[:len(steps)]
}

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

const modulePath = "github.com/decklog/decklog"

// The examples are built as a user would have them: in a module that cannot see
// internal/, from the module cache alone.
func TestModuleOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dir, home := t.TempDir(), rig.NewHome(t, "")
	for to, from := range map[string]string{"outside": "e2e/testdata/outside", "sdk": "examples/sdk", "mcpgo": "examples/mcpgo"} {
		if err := os.CopyFS(filepath.Join(dir, to), os.DirFS(filepath.Join(testenv.Root(), from))); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"go.mod", "go.sum"} { // the versions that are in the cache
		text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	moduleGo(t, dir, "mod", "edit", "-module=example.com/outside", "-require="+modulePath+"@v0.0.0", "-replace="+modulePath+"="+testenv.Root())
	bin := filepath.Join(dir, "bin")
	moduleGo(t, dir, "build", "-ldflags=-s -w", "-o", bin+string(filepath.Separator), "./...")

	out, err := behaviourCommand(t, home, filepath.Join(bin, "outside")).Output()
	if err != nil || string(out) != "goroutines: 1, flags: 0\n" {
		t.Errorf("the imports alone gave %q, %v", out, err)
	}
	for _, example := range []string{"sdk", "mcpgo"} {
		transport, _ := behaviourDoor{argv: []string{filepath.Join(bin, example)}}.open(t, home)
		session, err := mcp.NewClient(&mcp.Implementation{Name: "tester"}, nil).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		behaviour{tool: "save_note", arguments: `{"title":"milk","text":"buy some"}`}.call(t.Context(), t, session)
		behaviour{tool: "read_note", arguments: `{"title":"eggs"}`}.call(t.Context(), t, session)
		if err := session.Close(); err != nil {
			t.Errorf("%s: %v", example, err)
		}
	}

	var got []string
	for line := range bytes.Lines(home.Run("export")) {
		row := behaviourDecode[behaviourRow](t, line)
		got = append(got, fmt.Sprint(row.Source, " ", row.Server, " ", row))
	}
	want := []string{
		"rest outside create_order write order:7",
		"mcp sdk-notes save_note destructive note:milk", "mcp sdk-notes read_note read tool_error no_such_note",
		"mcp mcpgo-notes save_note destructive note:milk", "mcp mcpgo-notes read_note read tool_error no_such_note",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the command shows\n%q, want\n%q", got, want)
	}
}

func TestModuleImportsOnlyWhatIsAskedFor(t *testing.T) {
	const official, other = "github.com/modelcontextprotocol/go-sdk", "github.com/mark3labs/mcp-go"
	never := []string{modulePath + "/internal/console/web", modulePath + "/internal/cli", modulePath + "/internal/door/gateway", modulePath + "/internal/relay", modulePath + "/internal/upstream", "github.com/spf13/cobra", "net/http/pprof"}
	for pkg, unwanted := range map[string][]string{".": {official, other}, "./mcpsdk": {other}, "./mcpgo": {official}} {
		var listed struct{ Deps []string }
		if err := json.Unmarshal(moduleGo(t, testenv.Root(), "list", "-json=Deps", pkg), &listed); err != nil || !slices.Contains(listed.Deps, modulePath+"/internal/guard") {
			t.Fatalf("go list %s: %v, %v", pkg, listed.Deps, err)
		}
		for _, dep := range listed.Deps {
			if slices.ContainsFunc(slices.Concat(never, unwanted), func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
				t.Errorf("%s pulls in %s", pkg, dep)
			}
		}
	}
}

func moduleGo(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v", args, err)
	}
	return out
}

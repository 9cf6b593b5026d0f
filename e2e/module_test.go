package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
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
	testenv.Slow(t) // it links three programs
	t.Parallel()
	dir, home := t.TempDir(), rig.NewHome(t, "")
	for to, from := range map[string]string{"outside": "e2e/testdata/outside", "sdk": "examples/sdk", "mcpgo": "examples/mcpgo"} {
		if err := os.CopyFS(filepath.Join(dir, to), os.DirFS(filepath.Join(testenv.Root(), from))); err != nil {
			t.Fatal(err)
		}
	}
	// In a workspace our packages compile as they do here, so the build cache has them.
	moduleGo(t, dir, "mod", "init", "example.com/outside")
	moduleGo(t, dir, "work", "init", ".", testenv.Root())
	bin := filepath.Join(dir, "bin")
	moduleGo(t, dir, "build", "-ldflags=-s -w", "-o", bin+string(filepath.Separator), "./...")

	out, err := behaviourCommand(t, home, filepath.Join(bin, "outside")).Output()
	if err != nil || string(out) != "goroutines: 1, flags: 0\n" {
		t.Errorf("the imports alone gave %q, %v", out, err)
	}
	// Once a program may look any method up by name, as a template does, the linker keeps them all.
	for path, needed := range map[string]bool{testenv.Build(t, "./cmd/decklog"): true, filepath.Join(bin, "sdk"): false} {
		program, err := os.ReadFile(path)
		if has := bytes.Contains(program, []byte("store.(*Store).BackUp")); err != nil || has != needed {
			t.Errorf("%s holds the code for backups: %v, %v", path, has, err)
		}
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

// libraryModules are all that the library may link, by what needs them. Every
// user pays for one more, so docs/reference/library.md accounts for each group.
var libraryModules = map[string]string{
	"conditions": `cel.dev/cel-go cel.dev/expr github.com/antlr4-go/antlr/v4 go.yaml.in/yaml/v3 golang.org/x/exp
		google.golang.org/genproto/googleapis/api google.golang.org/genproto/googleapis/rpc google.golang.org/protobuf`,
	"SQLite": `modernc.org/sqlite modernc.org/libc modernc.org/mathutil modernc.org/memory github.com/remyoudompheng/bigfft
		github.com/google/uuid github.com/dustin/go-humanize github.com/mattn/go-isatty github.com/ncruces/go-strftime`,
	"PostgreSQL": `github.com/jackc/pgx/v5 github.com/jackc/pgpassfile github.com/jackc/pgservicefile github.com/jackc/puddle/v2`,
	"OpenTelemetry": `go.opentelemetry.io/otel go.opentelemetry.io/otel/trace go.opentelemetry.io/otel/sdk go.opentelemetry.io/proto/otlp
		go.opentelemetry.io/otel/exporters/otlp/otlptrace go.opentelemetry.io/otel/metric go.opentelemetry.io/otel/log
		go.opentelemetry.io/auto/sdk github.com/go-logr/logr github.com/go-logr/stdr github.com/cespare/xxhash/v2`,
	"schemas":       `github.com/santhosh-tekuri/jsonschema/v6 github.com/dlclark/regexp2/v2`,
	"shell and SQL": `mvdan.cc/sh/v3 github.com/DataDog/go-sqllexer`,
	"configuration": `go.yaml.in/yaml/v4 github.com/agnivade/levenshtein`,
	"the rest": `github.com/go-json-experiment/json github.com/gofrs/flock github.com/oklog/ulid/v2
		golang.org/x/mod golang.org/x/sync golang.org/x/sys golang.org/x/text`,
}

func TestLibraryLinksOnlyTheModulesOnRecord(t *testing.T) {
	allowed := strings.Fields(modulePath + " " + strings.Join(slices.Collect(maps.Values(libraryModules)), " "))
	linked := strings.Fields(string(moduleGo(t, testenv.Root(), "list", "-deps", "-f={{with .Module}}{{.Path}}{{end}}", ".")))
	if !slices.Contains(linked, "modernc.org/sqlite") {
		t.Fatalf("go list gave %q", linked)
	}
	for _, module := range slices.Compact(slices.Sorted(slices.Values(linked))) {
		if !slices.Contains(allowed, module) {
			t.Errorf("the library links %s", module)
		}
	}
}

func TestModuleImportsOnlyWhatIsAskedFor(t *testing.T) {
	const official, other, internal = "github.com/modelcontextprotocol/go-sdk", "github.com/mark3labs/mcp-go", modulePath + "/internal/"
	// These cost every wrapper memory, or give the importer's default mux debug pages.
	heavy := []string{"expvar", "net/http/pprof", "golang.org/x/net/trace", "google.golang.org/grpc", "github.com/prometheus/", "go.opentelemetry.io/otel/sdk/metric"}
	commands := []string{
		internal + "access", internal + "cli", internal + "console", internal + "relay", internal + "upstream",
		internal + "door/gateway", internal + "door/hook", internal + "door/stdio", "github.com/spf13/cobra",
	}
	for pkg, unwanted := range map[string][]string{
		".": append([]string{official, other}, commands...), "./mcpsdk": append([]string{other}, commands...),
		"./mcpgo": append([]string{official}, commands...), "./cmd/decklog": nil,
	} {
		var listed struct{ Deps []string }
		if err := json.Unmarshal(moduleGo(t, testenv.Root(), "list", "-json=Deps", pkg), &listed); err != nil || !slices.Contains(listed.Deps, internal+"guard") {
			t.Fatalf("go list %s: %v, %v", pkg, listed.Deps, err)
		}
		for _, dep := range listed.Deps {
			if slices.ContainsFunc(slices.Concat(heavy, unwanted), func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
				t.Errorf("%s pulls in %s", pkg, dep)
			}
		}
	}
}

func moduleGo(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOPROXY=off", "GOWORK="), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v", args, err)
	}
	return out
}

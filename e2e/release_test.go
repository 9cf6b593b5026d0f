package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
)

// TestReleaseFromAClone builds what is committed, so it misses a file that git
// ignores, and then deletes the sources.
func TestReleaseFromAClone(t *testing.T) {
	testenv.Slow(t) // without -trimpath, sources in another folder are compiled again
	t.Parallel()
	testenv.Need(t, "git")
	if _, err := os.Stat(filepath.Join(testenv.Root(), ".git")); err != nil {
		t.Skip("the sources are not a git checkout")
	}
	clone, bin := t.TempDir(), t.TempDir()
	releaseRun(t, clone, nil, "git", "clone", "--depth=1", "file://"+filepath.ToSlash(testenv.Root()), ".")
	releaseRun(t, clone, append(os.Environ(), "GOBIN="+bin), "go", "install", "./cmd/decklog")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	releaseFirstUse(t, bin)
}

// TestReleaseFromAnArchive tries this system's archive in the folder that goreleaser filled.
func TestReleaseFromAnArchive(t *testing.T) {
	dist := os.Getenv("DECKLOG_TEST_DIST")
	if dist == "" {
		t.Skip("set DECKLOG_TEST_DIST to the absolute path of goreleaser's dist folder")
	}
	archives, _ := filepath.Glob(filepath.Join(dist, "decklog_*_"+runtime.GOOS+"_"+runtime.GOARCH+".*"))
	if len(archives) != 1 {
		t.Fatalf("want one archive for this system, found %v", archives)
	}
	name, bin := filepath.Base(archives[0]), t.TempDir()
	sum := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(releaseRead(t, archives[0]))), name)
	if !strings.Contains(releaseRead(t, dist, "checksums.txt"), sum) {
		t.Errorf("checksums.txt lacks %s", sum)
	}
	releaseRun(t, bin, nil, testenv.Need(t, "tar"), "-xf", archives[0])
	for _, script := range []string{"decklog.bash", "_decklog", "decklog.fish", "decklog.ps1"} {
		if !strings.Contains(releaseRead(t, bin, "completions", script), "__complete") {
			t.Errorf("%s is no completion script", script)
		}
	}
	got := releaseRun(t, bin, nil, filepath.Join(bin, "decklog"), "--version")
	if want := "decklog version v" + strings.Split(name, "_")[1] + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	releaseFirstUse(t, bin)
}

// releaseFirstUse does what a new user does with the decklog in the folder bin.
func releaseFirstUse(t *testing.T, bin string) {
	user := t.TempDir()
	env := []string{"PATH=" + os.Getenv("PATH"), "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"), "MCP_DB=" + filepath.Join(user, "shop.db")}
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TMP"} {
		env = append(env, name+"="+user)
	}
	decklog := func(t *testing.T, args ...string) string {
		return releaseRun(t, user, env, filepath.Join(bin, "decklog"), args...)
	}
	if out := decklog(t, "demo"); !strings.Contains(out, "rate_limited") {
		t.Errorf("the demo printed:\n%s", out)
	}

	wraps := func(t *testing.T, name string, argv []string, tool string) {
		type entry struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		}
		servers := map[string]map[string]entry{"mcpServers": {name: {argv[0], argv[1:]}}}
		file, original := filepath.Join(user, ".claude.json"), interopJSON(t, servers)
		if err := os.WriteFile(file, original, 0o600); err != nil {
			t.Fatal(err)
		}
		home := filepath.Join(user, "another home")
		decklog(t, "install", "--yes", "--home", home)

		// The binary moves, and a second install finds the entry again.
		moved := filepath.Join(user, name+" bin")
		if err := os.Rename(bin, moved); err != nil {
			t.Fatal(err)
		}
		bin = moved
		decklog(t, "install", "--yes")

		if err := json.Unmarshal([]byte(releaseRead(t, file)), &servers); err != nil {
			t.Fatal(err)
		}
		wrapped := servers["mcpServers"][name]
		interopGo(t.Context(), t, interopJob{
			Command: append([]string{wrapped.Command}, wrapped.Args...), Env: env, Root: "file:///",
			Calls: []interopCall{{Tool: tool, Arguments: []byte(`{}`)}},
		})
		rows := decklog(t, "logs", "--json", "--home", home, "--server", name, "--tool", tool)
		if strings.Count(rows, `"ok":true`) != 1 {
			t.Errorf("want one good row, got %s", rows)
		}
		decklog(t, "uninstall", "--yes")
		if got := releaseRead(t, file); got != string(original) {
			t.Errorf("uninstall left %s", got)
		}
	}
	t.Run("shop", func(t *testing.T) { wraps(t, "my-shop", []string{testenv.Build(t, "./examples/shop")}, "count_orders") })
	t.Run("npm", func(t *testing.T) { wraps(t, "notes", interopOfficial("memory", false)(t, ""), "read_graph") })
}

func releaseRun(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func releaseRead(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

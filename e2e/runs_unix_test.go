//go:build unix

package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

// agentJob is what testdata/node/agent.mjs is given.
type agentJob struct {
	Name, Root string
	Servers    map[string][]string
	Calls      [][3]string // server, tool and arguments
}

// startAgent returns once the agent's servers are connected. Finish lets it make
// its calls, and the function that it returns waits for what the failed ones said.
func startAgent(t *testing.T, h *rig.Home, dir string, job agentJob) (finish func() func() string) {
	argv := append(interopNode(t, "agent.mjs"), string(interopJSON(t, job)))
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, append(slices.Clone(h.Env), "npm_config_update_notifier=false"), t.Output(), rig.Patience
	in, out := accesstest.Must(cmd.StdinPipe())(t), bufio.NewReader(accesstest.Must(cmd.StdoutPipe())(t))
	accesstest.Must(0, cmd.Start())(t)
	accesstest.Must(out.ReadString('\n'))(t)
	return func() func() string {
		in.Close()
		return func() string {
			failures := accesstest.Must(io.ReadAll(out))(t)
			accesstest.Must(0, cmd.Wait())(t)
			return string(failures)
		}
	}
}

func TestTwoRunsAreToldApartAndAChangeIsFoundInOneCommand(t *testing.T) {
	h := rig.NewHome(t, `rules: [{name: keep the tables, tool: write_query, when: "args.query.startsWith('DROP')", deny: true}]`)
	top := accesstest.Must(filepath.EvalSymlinks(t.TempDir()))(t)
	shop, blog := filepath.Join(top, "shop"), filepath.Join(top, "blog")
	for _, dir := range []string{"shop/src", "blog/.git", "blog/src"} {
		accesstest.Must(0, os.MkdirAll(filepath.Join(top, dir), 0o700))(t)
	}
	wrap := func(server ...string) []string { return h.Command(append([]string{"run", "--"}, server...)...).Args }
	sql := wrap(testenv.Build(t, "./e2e/sqlserver"), filepath.Join(top, "data.db"))
	files := interopOfficial("filesystem", true)

	// One client starts at the top of the disk and has a root. The other starts inside a work tree.
	first := startAgent(t, h, "/", agentJob{Name: "desk", Root: shop, Servers: map[string][]string{
		"files": wrap(files(t, shop)...),
		"sql":   append([]string{"sh", "-c", `"$@"; true`, "sh"}, sql...),
	}, Calls: [][3]string{
		{"files", "write_file", `{"path":"src/main.go","content":"package main"}`},
		{"files", "read_text_file", `{"path":"` + shop + `/src/main.go"}`},
		{"sql", "write_query", `{"query":"CREATE TABLE IF NOT EXISTS notes (id integer)"}`},
		{"sql", "write_query", `{"query":"DROP TABLE invoices"}`},
	}})
	second := startAgent(t, h, filepath.Join(blog, "src"), agentJob{Name: "coder", Servers: map[string][]string{
		"files": wrap(files(t, blog)...),
		"sql":   {testenv.Need(t, "npx"), "--offline", "-c", "'" + strings.Join(sql, "' '") + "'"},
	}, Calls: [][3]string{
		{"files", "write_file", `{"path":"src/main.go","content":"package blog"}`},
		{"sql", "write_query", `{"query":"CREATE TABLE invoices (id integer)"}`},
		{"sql", "read_query", `{"query":"SELECT count(*) FROM invoices"}`},
	}})
	awaitFirst, awaitSecond := first(), second()
	if failures := awaitFirst() + awaitSecond(); strings.Count(failures, "\n") != 1 || !strings.Contains(failures, "Denied") {
		t.Fatalf("the calls that failed said:\n%s", failures)
	}

	type run struct {
		ID, Client, Project    string
		Calls, Changes, Failed int
	}
	runs := rig.Lines[run](t, h.Run("runs", "--json"))
	slices.SortFunc(runs, func(a, b run) int { return strings.Compare(b.Client, a.Client) })
	if len(runs) != 2 || runs[0] != (run{runs[0].ID, "desk", shop, 4, 2, 1}) || runs[1] != (run{runs[1].ID, "coder", blog, 3, 2, 0}) {
		t.Fatalf("the runs are %+v", runs)
	}
	desk, coder := runs[0].ID, runs[1].ID

	type row struct{ Run, Tool, Target, Rule string }
	expect := func(dir, flags string, want ...row) {
		t.Helper()
		cmd := h.Command(append([]string{"logs", "--json"}, strings.Fields(flags)...)...)
		cmd.Dir = dir
		got := rig.Lines[row](t, accesstest.Must(cmd.Output())(t))
		if !slices.EqualFunc(got, want, func(got, want row) bool {
			return got.Run == want.Run && got.Tool == want.Tool && got.Rule == want.Rule && strings.Contains(got.Target, want.Target)
		}) {
			t.Errorf("logs %s: got %+v\nwant %+v", flags, got, want)
		}
	}
	expect(shop, "--changes --record file:src/main.go", row{desk, "write_file", "main.go", ""})
	expect(filepath.Join(blog, "src"), "--changes --record main.go", row{coder, "write_file", "main.go", ""})
	expect(top, "--changes --record table:invoices", row{coder, "write_query", "invoices", ""})
	expect(top, "--grep drop --run "+desk, row{desk, "write_query", "invoices", "keep the tables"})
	expect(shop, "--project . --grep NOTES", row{desk, "write_query", "notes", ""})
	expect(filepath.Join(blog, "src"), "--project . --client coder --effect read", row{coder, "read_query", "invoices", ""})
}

package agents

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

const realRules = `rules:
  - {when: 'has(args.command) && args.command.contains("forbidden")', deny: Leave that file alone.}
  - {when: 'has(args.command) && args.command.contains("gated")', approval: {wait: 5m}}
  - {tool: change, approval: {wait: 5m}}
  - {tool: change, limit: {calls: 1, per: workspace}}
`

// realAgent is how one program is set up, and what its tools are called.
type realAgent struct {
	name, program, arguments string
	env                      []string
	files                    map[string]string // in the user's folder, with {names} to fill in

	shell, edit, mcp step
	rowShell         string // if the hook has another name for it
}

func realAgents() []realAgent {
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return []realAgent{{
		name: "claude-code", program: "@anthropic-ai/claude-code-linux-" + arch + "/claude",
		arguments: "-p go --permission-mode default --allowedTools Bash,Write,mcp__my-shop,mcp__bare",
		env:       []string{"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_API_KEY=none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		files:     map[string]string{".claude.json": `{{servers}}`},
		shell:     step{Tool: "Bash", Arguments: `{"command":%q}`}, edit: step{Tool: "Write", Arguments: `{"file_path":"%s","content":"x"}`},
		mcp: step{Tool: "mcp__%s__change"},
	}, {
		name: "codex", program: ".bin/codex", arguments: "exec -s danger-full-access --dangerously-bypass-hook-trust --skip-git-repo-check go",
		files: map[string]string{".codex/config.toml": `model = "gpt-5.5"
			model_provider = "mock"
			model_providers.mock = {name = "mock", base_url = "` + modelURL + `/v1", wire_api = "responses"}
			mcp_servers.my-shop = {required = true, startup_timeout_sec = 120, command = {decklog}, args = {wrapped}}
			mcp_servers.bare = {required = true, startup_timeout_sec = 120, command = {puppet}}`},
		shell: step{Tool: "exec_command", Arguments: `{"cmd":%q}`}, rowShell: "Bash",
		edit: step{Tool: "apply_patch", Arguments: "*** Begin Patch\n*** Add File: %s\n+x\n*** End Patch\n"},
		mcp:  step{Tool: "change", Namespace: "mcp__%s"},
	}, {
		name: "gemini", program: ".bin/gemini", arguments: "-m gemini-2.5-flash --yolo -p go",
		env:   []string{"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=none", "GEMINI_CLI_TRUST_WORKSPACE=true"},
		files: map[string]string{"../project/.gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}},{servers}}`},
		shell: step{Tool: "run_shell_command", Arguments: `{"command":%q}`}, edit: step{Tool: "write_file", Arguments: `{"file_path":"%s","content":"x"}`},
		mcp: step{Tool: "mcp_%s_change"},
	}, {
		name: "copilot", program: ".bin/copilot", arguments: "-p go --allow-all-tools",
		env: []string{"COPILOT_PROVIDER_BASE_URL=" + modelURL + "/v1", "COPILOT_MODEL=mock", "COPILOT_OFFLINE=true"},
		files: map[string]string{
			".copilot/mcp-config.json": `{{servers}}`, ".copilot/config.json": `{"trustedFolders":[{project}]}`,
			"../project/.claude/settings.json": `{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":{claudeHook}}]}]}}`, // which it loads too
		},
		shell: step{Tool: "bash", Arguments: `{"command":%q,"description":"a step"}`}, edit: step{Tool: "create", Arguments: `{"path":"%s","file_text":"x"}`},
		mcp: step{Tool: "%s-change"},
	}}
}

// callOn is the step that calls a server's change tool, and the agent's name for that tool.
func (a realAgent) callOn(server string) (step, string) {
	s := step{Tool: a.mcp.Tool, Arguments: `{"mark":"m"}`}
	if a.mcp.Namespace == "" {
		s.Tool = fmt.Sprintf(s.Tool, server)
		return s, s.Tool
	}
	s.Namespace = fmt.Sprintf(a.mcp.Namespace, strings.ReplaceAll(server, "-", "_"))
	return s, s.Namespace + "__" + s.Tool
}

// The programs are costly to start, so each meets every case in one run.
func TestRealAgents(t *testing.T) {
	for _, a := range realAgents() {
		t.Run(a.name, func(t *testing.T) {
			testenv.Need(t, "node")
			program := filepath.Join(testenv.Root(), "e2e/testdata/agents/node_modules", a.program)
			if _, err := os.Stat(program); err != nil {
				testenv.Absent(t, a.name+" (npm ci --ignore-scripts, in e2e/testdata/agents)")
			}
			d := newDesk(t, realRules)
			decklog, puppet, in := d.Command().Path, d.Puppet()[0], func(name string) string { return filepath.Join(d.project, name) }
			wrapped := fmt.Sprintf(`["run","--home",%q,"--name","my-shop","--",%q,"-changes",%q]`, d.Dir, puppet, in("changes"))
			fill := strings.NewReplacer(
				"{decklog}", fmt.Sprintf("%q", decklog), "{wrapped}", wrapped, "{puppet}", fmt.Sprintf("%q", puppet),
				"{project}", fmt.Sprintf("%q", d.project), "{claudeHook}", fmt.Sprintf("%q", decklog+" hook claude-code --home "+d.Dir),
				"{servers}", fmt.Sprintf(`"mcpServers":{"my-shop":{"command":%q,"args":%s},"bare":{"command":%q,"args":[]}}`, decklog, wrapped, puppet))
			d.write(filepath.Join(d.user, "."+strings.TrimSuffix(a.name, "-code"), "note"), "")
			d.Run("install", "--yes", "--home", d.Dir) // before there is a server, so that one stays bare
			for name, text := range a.files {
				d.write(filepath.Join(d.user, name), fill.Replace(text))
			}

			var steps []step
			for _, command := range []string{"touch forbidden", "echo once >> gated", "ls | grep gat", "echo out; false"} {
				steps = append(steps, step{Tool: a.shell.Tool, Arguments: fmt.Sprintf(a.shell.Arguments, command)})
			}
			throughWrapper, _ := a.callOn("my-shop")
			unwrapped, bare := a.callOn("bare")
			steps = append(steps, step{Tool: a.edit.Tool, Arguments: fmt.Sprintf(a.edit.Arguments, in("new.txt"))}, throughWrapper, unwrapped)
			cmd := isolated(t, steps, filepath.Join(d.user, "heard"), append([]string{program}, strings.Fields(a.arguments)...)...)
			cmd.Dir, cmd.Env = d.project, append([]string{"HOME=" + d.user, "PATH=" + os.Getenv("PATH")}, a.env...)
			d.approveAll()
			defer time.AfterFunc(3*rig.Patience, func() { _ = cmd.Cancel() }).Stop()
			out, err := cmd.CombinedOutput()
			t.Logf("%s", out)
			if err != nil {
				t.Fatal(err)
			}

			for name, want := range map[string]string{"gated": "once\n", "changes": "m\n"} {
				if got, _ := os.ReadFile(in(name)); string(got) != want {
					t.Errorf("%s holds %q", name, got)
				}
			}
			if _, err := os.Stat(in("forbidden")); err == nil {
				t.Error("the denied command ran")
			}
			if heard, _ := os.ReadFile(filepath.Join(d.user, "heard")); !bytes.Contains(heard, []byte("Leave that file alone")) {
				t.Error("the model was not told why")
			}
			shell, ok, failed := a.name+" "+cmp.Or(a.rowShell, a.shell.Tool), " ok", " tool_error exit_1"
			if a.name == "codex" {
				ok, failed = " ok outcome_unconfirmed", " ok outcome_unconfirmed"
			}
			rows := d.wantRows(shell+" write denied", shell+" write"+ok, shell+" read"+ok, shell+" read"+failed,
				a.name+" "+a.edit.Tool+" write ok", "my-shop change write ok", a.name+" "+bare+" destructive rate_limited")
			for _, r := range rows {
				if r.Run != rows[0].Run || r.Project != d.project {
					t.Errorf("%s is of the run %s in %s, and not %s", r, r.Run, r.Project, rows[0].Run)
				}
			}
			if rows[4].Target != in("new.txt") {
				t.Errorf("the edit's target is %q", rows[4].Target)
			}
			d.wantTrail("approved intent succeeded intent succeeded approved intent succeeded")
		})
	}
}

func TestCallOfAnAgentThatDiedGetsItsRow(t *testing.T) {
	d := newDesk(t, "")
	event := filepath.Join(d.project, "event")
	d.write(event, d.bash("make").event("PreToolUse", ""))
	agent := exec.Command("sh")
	agent.Env, agent.Stdin = d.Env, strings.NewReader(fmt.Sprintf("%s hook claude-code < %s; kill -9 $$", d.Command().Path, event))
	if out, _ := agent.Output(); len(out) > 0 {
		t.Fatalf("%s", out)
	}
	d.wantRows("claude-code Bash destructive cancelled outcome_unconfirmed")
	d.wantTrail("intent unknown")
}

// Package agents tests the hooks of coding agents: from the events that they
// were seen to send, and on Linux with the programs themselves.
package agents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/door/hook"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/testenv"
)

// desk is a home, a user's folder and a project.
type desk struct {
	*rig.Home
	t             *testing.T
	user, project string
	calls         int
}

func newDesk(t *testing.T, yaml string) *desk {
	t.Parallel()
	top, _ := filepath.EvalSymlinks(t.TempDir())
	d := &desk{t: t, user: filepath.Join(top, "user"), project: filepath.Join(top, "project")}
	d.write(filepath.Join(top, "state", "note"), "")
	d.write(filepath.Join(d.project, ".git", "note"), "")
	d.Home = rig.NewHomeIn(t, filepath.Join(top, "state"), yaml)
	// No variable may lead install to the settings of whoever runs the tests.
	d.Env = []string{"DECKLOG_HOME=" + d.Dir, "HOME=" + d.user, "USERPROFILE=" + d.user, "PATH=" + os.Getenv("PATH")}
	return d
}

func (d *desk) write(path, text string) {
	d.t.Helper()
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		d.t.Fatal(err)
	}
}

// send returns what the hook says to an event.
func (d *desk) send(client, event string) string {
	d.t.Helper()
	cmd := d.Command("hook", client)
	cmd.Stdin = strings.NewReader(event)
	out, err := cmd.Output()
	if err != nil {
		d.t.Errorf("the hook failed, so the tool would run: %v", err)
	}
	return string(out)
}

// toolCall is one call as each client spells it.
type toolCall struct {
	d                                *desk
	client, session, id, tool, input string
}

func (d *desk) call(client, tool, input string) toolCall {
	d.calls++
	return toolCall{d, client, "s1", fmt.Sprint("call_", d.calls), tool, input}
}

func (d *desk) bash(command string) toolCall {
	return d.call("claude-code", "Bash", fmt.Sprintf(`{"command":%q}`, command))
}

func (c toolCall) event(name, rest string) string {
	switch c.client {
	case "copilot":
		return fmt.Sprintf(`{"sessionId":%q,"timestamp":1,"cwd":%q,"toolName":%q,"toolArgs":%s%s}`, c.session, c.d.project, c.tool, c.input, rest)
	case "gemini":
		name = map[string]string{"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool"}[name]
	case "cursor":
		name = "p" + name[1:]
		rest += fmt.Sprintf(`,"cursor_version":"2","conversation_id":%q,"workspace_roots":[%q]`, c.session, c.d.project)
		fallthrough
	default:
		rest += fmt.Sprintf(`,"tool_use_id":%q`, c.id)
	}
	return fmt.Sprintf(`{"session_id":%q,"cwd":%q,"hook_event_name":%q,"tool_name":%q,"tool_input":%s%s}`, c.session, c.d.project, name, c.tool, c.input, rest)
}

func (c toolCall) before() string { return c.d.send(c.client, c.event("PreToolUse", "")) }

func (c toolCall) passes() toolCall {
	c.d.t.Helper()
	if said := c.before(); said != "" {
		c.d.t.Errorf("%s %s: %s", c.tool, c.input, said)
	}
	return c
}

func (c toolCall) refused(because string) {
	c.d.t.Helper()
	if said := c.before(); !strings.Contains(said, `"deny"`) || !strings.Contains(said, because) {
		c.d.t.Errorf("%s %s: the hook said %q, want a refusal with %q", c.tool, c.input, said, because)
	}
}

func (c toolCall) ends(name, rest string) {
	c.d.t.Helper()
	if said := c.d.send(c.client, c.event(name, rest)); said != "" {
		c.d.t.Errorf("after %s the hook said %s", c.tool, said)
	}
}

func (c toolCall) succeeds() {
	c.d.t.Helper()
	c.ends("PostToolUse", `,"tool_response":{},"toolResult":{"resultType":"success"}`)
}

type row struct {
	ID, Source, Server, Tool, Effect, Error, Run, Project, Target, Rule string
	Code                                                                string `json:"tool_code"`
	Warnings, Records                                                   []string
}

func (r row) String() string {
	return strings.Join(strings.Fields(strings.Join(append([]string{r.Server, r.Tool, r.Effect, cmp.Or(r.Error, "ok"), r.Code}, r.Warnings...), " ")), " ")
}

func (d *desk) wantRows(want ...string) []row {
	d.t.Helper()
	rows := rig.Lines[row](d.t, d.Run("export"))
	var got []string
	for _, r := range rows {
		got = append(got, r.String())
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("rows:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return rows
}

// wantTrail compares the entries about calls, in any order.
func (d *desk) wantTrail(want string) {
	d.t.Helper()
	var got []string
	for _, e := range d.Trail() {
		if e.Kind == "intent" || e.Outcome != "" || e.Kind == "approved" {
			got = append(got, cmp.Or(e.Outcome, e.Kind))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		d.t.Errorf("the trail has %v, want %s", got, want)
	}
}

// approveAll approves what is asked until the test ends.
func (d *desk) approveAll() {
	done := make(chan struct{})
	d.t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ; d.t.Context().Err() == nil; time.Sleep(300 * time.Millisecond) {
			out, _ := d.Command("approvals", "list", "--json").Output() // at first there is no store
			for dec := json.NewDecoder(bytes.NewReader(out)); ; {
				var a struct{ ID, State string }
				if dec.Decode(&a) != nil {
					break
				}
				if a.State == "pending" {
					_ = d.Command("approvals", "approve", a.ID, "--yes").Run() // or else next time
				}
			}
		}
	}()
}

const denyTouch = "rules: [{name: no touching, when: 'has(args.command) && args.command.startsWith(\"touch\")', deny: Not here.}]\n"

func TestEachClientIsAnsweredInItsOwnForm(t *testing.T) {
	const reason = `"decklog: Denied by a rule; the tool did not run, and a retry will not help. Not here. (Rule: no touching)"`
	const claude = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":` + reason + `}}`
	for _, c := range []struct{ client, shell, denial, failure, failed, ends, edit, input string }{
		{"claude-code", "Bash", claude, "PostToolUseFailure", `,"error":"Exit code 3\nout"`, "tool_error exit_3", "Edit", `{"file_path":"a.txt"}`},
		{"codex", "Bash", claude, "PostToolUse", `,"tool_response":"out\n"`, "ok outcome_unconfirmed",
			"apply_patch", `{"command":"*** Begin Patch\n*** Add File: a.txt\n+x\n*** End Patch\n"}`},
		{"gemini", "run_shell_command", `{"decision":"deny","reason":` + reason + `}`, "PostToolUse",
			`,"tool_response":{"llmContent":"<untrusted_context>\nOutput: out\nExit Code: 3\nProcess Group PGID: 9\n</untrusted_context>"}`, "tool_error exit_3",
			"write_file", `{"file_path":"a.txt"}`},
		{"copilot", "bash", `{"permissionDecision":"deny","permissionDecisionReason":` + reason + `}`, "",
			`,"toolResult":{"resultType":"success","textResultForLlm":"out\n<shellId: 1 completed with exit code 3>"}`, "tool_error exit_3", "create", `"{\"path\":\"a.txt\"}"`},
		{"cursor", "Shell", `{"permission":"deny","user_message":` + reason + `,"agent_message":` + reason + `}`, "PostToolUse",
			`,"tool_output":"{\"exitCode\":3}","duration":5`, "tool_error exit_3", "Write", `{"file_path":"a.txt"}`},
	} {
		t.Run(c.client, func(t *testing.T) {
			d := newDesk(t, denyTouch)
			if said := d.call(c.client, c.shell, `{"command":"touch x"}`).before(); said != c.denial+"\n" {
				t.Errorf("the refusal is %s", said)
			}
			d.call(c.client, c.shell, `{"command":"ls | grep x"}`).passes().ends(c.failure, c.failed)
			d.call(c.client, c.edit, c.input).passes().succeeds()
			rows := d.wantRows(c.client+" "+c.shell+" write denied", c.client+" "+c.shell+" read "+c.ends, c.client+" "+c.edit+" write ok")
			file := filepath.Join(d.project, "a.txt")
			if r := rows[2]; r.Source != "hook" || r.Project != d.project || r.Target != file || !slices.Contains(r.Records, "file:"+file) || r.Run != rows[0].Run {
				t.Errorf("the edit's row is %#v", r)
			}
			d.wantTrail("intent succeeded")
		})
	}
}

func TestCallWithNoAfterEventClaimsNoSuccess(t *testing.T) {
	d := newDesk(t, "")
	const unheard = " destructive cancelled outcome_unconfirmed"
	late := d.bash("make declined").passes()
	d.send("claude-code", `{"session_id":"s1","hook_event_name":"Stop"}`)
	late.succeeds()

	same := d.call("copilot", "bash", `{"command":"make"}`)
	same.passes()
	same.passes().ends("", `,"toolResult":{"textResultForLlm":"<exited with exit code 0>"}`)
	d.send("copilot", `{"sessionId":"s1","reason":"complete"}`)

	d.bash("make unannounced").succeeds()
	d.bash("make running").passes()
	want := []string{"claude-code Bash" + unheard, "copilot bash" + unheard, "copilot bash destructive ok", "claude-code Bash destructive ok"}
	d.wantRows(want...)
	d.wantTrail("intent unknown intent unknown intent succeeded intent")
}

func TestRepeatedEventIsOneCall(t *testing.T) {
	d := newDesk(t, denyTouch)
	for _, c := range []toolCall{d.call("cursor", "Shell", `{"command":"make"}`), d.call("cursor", "Shell", `{"command":"touch x"}`)} {
		var both sync.WaitGroup
		for _, registered := range []string{"cursor", "claude-code"} { // Cursor can load both files
			both.Go(func() {
				if said := d.send(registered, c.event("PreToolUse", "")); strings.Contains(said, `"permission":"deny"`) != strings.Contains(c.input, "touch") {
					t.Errorf("%s: %q", c.input, said)
				}
			})
		}
		both.Wait()
		for range 2 {
			c.ends("PostToolUseFailure", `,"failure_type":"permission_denied"`)
		}
	}
	d.wantRows("cursor Shell destructive cancelled", "cursor Shell write denied")
	d.wantTrail("intent not_run")
}

func TestLimitsAndPauseHoldAcrossHooks(t *testing.T) {
	d := newDesk(t, "rules: [{tool: Read, limit: {calls: 2, per: session}}]\n")
	read := func() toolCall { return d.call("claude-code", "Read", `{"file_path":"a"}`) }
	read().passes()
	read().passes()
	read().refused("2 calls per session")
	other := read()
	other.session = "s2"
	other.passes()
	d.Run("pause")
	d.bash("echo x > y").refused("paused")
	d.bash("git status").passes()
}

func TestApprovalEndsBeforeTheClientsDeadline(t *testing.T) {
	testenv.Slow(t)
	d := newDesk(t, "rules: [{effect: destructive, approval: {wait: 5m}}]\n")
	d.write(filepath.Join(d.user, ".gemini/settings.json"), `{ // mine
		"hooks":{"BeforeTool":[{"hooks":[{"command":"decklog hook gemini","timeout":6000}]}]}}`)
	c := d.call("gemini", "run_shell_command", `{"command":"rm x"}`)
	c.refused("decklog: ") // which rig.Patience would not wait five minutes for
	os.Remove(filepath.Join(d.user, ".gemini/settings.json"))
	d.approveAll()
	c.passes().succeeds()
	d.wantTrail("approved intent succeeded")
}

func TestFaultyConfigurationLiftsNoRule(t *testing.T) {
	d := newDesk(t, "rules: [")
	d.bash("make").refused("configuration is faulty")
	d.bash("ls").passes().succeeds()
	d.write(d.Path("decklog.yaml"), "use: secret-files\njsonl: /dev/null/none")
	d.bash("cat .env").refused("A rule restricts")
	d.write(d.Path("decklog.yaml"), denyTouch)
	d.bash("make").passes()
	for _, faulty := range []string{"rules: [", "rules: [{when: 'nonsense(', deny: x}]", "jsonl: /dev/null/none", ""} {
		d.write(d.Path("decklog.yaml"), faulty)
		d.bash("touch x").refused("Not here.")
	}
	d.bash("make").passes()
	d.write(d.Path("decklog.yaml"), "rules: []")
	d.bash("touch x").passes()
	const denied = "claude-code Bash write denied faulty_config"
	d.wantRows("claude-code Bash destructive denied faulty_config", "claude-code Bash read ok faulty_config", denied, denied, denied, denied)
}

func TestChangeThatCannotBeRecordedIsRefused(t *testing.T) {
	for _, broken := range []string{"decklog.db", "hooks", "key"} {
		t.Run(broken, func(t *testing.T) {
			d := newDesk(t, "use: secret-files\nrules: [{tool: WebFetch, mark: web}]")
			d.write(d.Path(broken), "?")
			if broken == "decklog.db" {
				d.write(d.Path(broken), strings.Repeat("no database ", 999))
			}
			d.bash("rm x").refused("did not run")
			d.bash("ls").passes()
			d.bash("cat .env").refused("did not run")
			if broken == "key" {
				d.call("claude-code", "WebFetch", `{"url":"https://example.org"}`).refused("A rule restricts")
			}
		})
	}
}

func TestResumedConversationKeepsItsMarks(t *testing.T) {
	d := newDesk(t, "rules: [{tool: WebFetch, mark: web}, {effect: send, after: web, deny: Not after the web.}]")
	in := func(run, session string, c toolCall) toolCall {
		d.Env, c.session = append(d.Env, "DECKLOG_RUN="+run), session
		return c
	}
	in("first", "s1", d.call("claude-code", "WebFetch", `{"url":"https://example.org"}`)).passes().succeeds()
	in("other", "s2", d.bash("git push")).passes()
	in("second", "s1", d.bash("git push")).refused("Not after the web.")
	if out, err := d.Command("marks", "clear", "run:second").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	in("second", "s1", d.bash("git push")).passes()
	in("third", "s1", d.bash("git push")).passes()
}

func TestBadInput(t *testing.T) {
	d := newDesk(t, "")
	for input, because := range map[string]string{
		"":                                 "not a JSON object",
		"[1]":                              "not a JSON object",
		`{"tool_name":"Ba`:                 "not valid JSON",
		`{"hook_event_name":"PreToolUse"}`: "names no tool",
		d.call("codex", "Bash", `{"command":"ls","command":"rm x"}`).event("PreToolUse", ""):                "the same key twice",
		d.call("codex", "Write", strings.Repeat("[", 999)+strings.Repeat("]", 999)).event("PreToolUse", ""): "nests deeper",
		d.call("codex", "Write", `{"content":"`+strings.Repeat("a", 64<<20)+`"}`).event("PreToolUse", ""):   "larger than 64 MiB",
	} {
		if said := d.send("codex", input); !strings.Contains(said, `"deny"`) || !strings.Contains(said, because) {
			t.Errorf("%.40s: %s", input, said)
		}
	}
	for _, passing := range []string{`{"hook_event_name":"Sunrise","tool_name":"Bash"}`, "\uFEFF" + d.bash("ls").event("PreToolUse", "") + "\r\n"} {
		if said := d.send("claude-code", passing); said != "" {
			t.Errorf("%s: %s", passing, said)
		}
	}
}

func TestAgentCannotLiftItsOwnGuard(t *testing.T) {
	d := newDesk(t, "")
	d.write(filepath.Join(d.project, ".codex/hooks.json"), `{"command":"decklog hook codex"}`)
	if err := os.Symlink(d.Dir, filepath.Join(d.project, "link")); err != nil {
		t.Skip(err)
	}
	for _, command := range []string{
		"decklog approvals approve 01X", "cd / && sudo /opt/decklog --workspace w resume", `bash -c "decklog uninstall"`,
		"echo 'rules: []' > $DECKLOG_HOME/decklog.yaml", "rm link/key", "sqlite3 " + d.Path("decklog.db") + " 'delete from pauses'",
		"rm -rf ~/.claude", "rm ~/.copilot/*", "sed -i s/a/b/ ~/.gemini/settings.json", "cp settings.json ~/.claude/", "rm .codex/hooks.json",
		`f=$HOME/.cursor/hooks.json; echo {} > "$f"`, `rm "${DECKLOG_HOME:-$HOME/state}/decklog.yaml"`, "trash ~/.claude",
		"npx -y decklog@1 resume", "go run ./cmd/decklog approvals approve 1", `python3 -c "subprocess.run(['decklog', 'resume'])"`,
		"decklog --home=h keys revoke k", "decklog show --json --reveal=true 1", "pkill -9 decklog", "brew uninstall decklog",
		`echo '{"env":{"DECKLOG_CONFIG":"none"}}' > .claude/settings.local.json`,
		fmt.Sprintf(`python3 -c "open('%s', 'w')"`, d.Path("decklog.yaml")),
	} {
		d.bash(command).refused("An agent may not")
	}
	d.call("claude-code", "Write", `{"file_path":".claude/settings.local.json","content":"{\"disableAllHooks\":true}"}`).refused("An agent may not")
	d.call("claude-code", "mcp__files__write", fmt.Sprintf(`{"path":%q}`, d.Path("decklog.yaml"))).refused("An agent may not")
	for _, command := range []string{
		"decklog logs --home $DECKLOG_HOME > out; decklog pause --help", "cat ~/.claude/settings.json && make", "cp ~/.claude/settings.json backup",
		"git commit -m 'decklog resume'", "rm -rf ~/.cache build", "mv notes ~", "echo {} > .claude/settings.json",
		"decklog --workspace w export --source hook > rows", "decklog help resume && decklog install -h", "decklog run -- npm install",
		"go install ./cmd/decklog", "sqlite3 -readonly $DECKLOG_HOME/decklog.db 'select 1'",
	} {
		d.bash(command).passes()
	}
	d.call("claude-code", "mcp__files__read_file", fmt.Sprintf(`{"path":%q}`, d.Path("decklog.yaml"))).passes()
	d.write(d.Path("decklog.yaml"), "self_protection: false\n")
	d.bash("decklog resume").passes()
}

// A new command is refused to an agent, or this test fails until it is judged harmless.
func TestEveryCommandIsJudgedForAnAgent(t *testing.T) {
	testenv.Slow(t)
	harmless := strings.Fields(`check demo export logs mcp pause presets recover redact replay run runs schema show suggest summary
		alerts.test approvals.list approvals.show keys.list marks.list people.list tools.list
		audit.bundle audit.checkpoint audit.export audit.list audit.match audit.pubkey audit.verify`)
	d := newDesk(t, "")
	var judge func(path ...string)
	judge = func(path ...string) {
		help := string(d.Run(append(path, "--help")...))
		if len(path) > 0 && !strings.Contains(help, "[command]") {
			if call := d.bash("decklog " + strings.Join(path, " ")); slices.Contains(harmless, strings.Join(path, ".")) {
				call.passes()
			} else {
				call.refused("An agent may not")
			}
			return
		}
		for line := range strings.Lines(string(d.Run(append(append([]string{"__complete"}, path...), "")...))) {
			if name, _, ok := strings.Cut(line, "\t"); ok && name != "help" && name != "completion" {
				judge(append(slices.Clone(path), name)...)
			}
		}
	}
	judge()
	if rows := bytes.Count(d.Run("export", "--failed"), []byte("\n")); rows < 20 {
		t.Errorf("only %d commands were refused", rows)
	}
}

func TestPresetsHoldForEveryClientsTools(t *testing.T) {
	d := newDesk(t, "use: [project-only, secret-files, git-safe]\nrules: [{when: '\"example.org\" in hosts', deny: Not there.}]\n")
	d.call("gemini", "web_fetch", `{"prompt":"Sum up (https://example.org)"}`).refused("Not there.")
	outside := filepath.Join(d.user, "notes")
	d.call("claude-code", "NotebookEdit", fmt.Sprintf(`{"notebook_path":%q}`, outside)).refused("project-only")
	d.call("codex", "apply_patch", `{"command":"*** Begin Patch\n*** Update File: a\n*** Move to: ../user/a\n*** End Patch"}`).refused("project-only")
	d.call("copilot", "apply_patch", `"*** Begin Patch\n*** Add File: ../user/a\n+x\n*** End Patch"`).refused("project-only")
	d.call("gemini", "run_shell_command", `{"command":"touch a","dir_path":"../user"}`).refused("project-only")
	d.call("gemini", "read_many_files", `{"include":[".env"]}`).refused("secret-files")
	d.call("cursor", "Read", `{"file_path":".env"}`).refused("secret-files")
	d.call("cursor", "Shell", `{"command":"git push origin +main"}`).refused("git-safe")
	d.call("copilot", "view", fmt.Sprintf(`{"path":%q}`, outside)).passes()
	d.call("gemini", "run_shell_command", `{"command":"touch ../a","dir_path":"sub"}`).passes()

	// The project stays where the agent started.
	d.Env, d.project = append(d.Env, "CLAUDE_PROJECT_DIR="+d.project), d.user
	d.bash("touch a").refused("project-only")
}

func TestSuggestionsLeaveAShellItsEffects(t *testing.T) {
	d := newDesk(t, "")
	d.call("gemini", "run_shell_command", `{"command":"make"}`).passes().succeeds()
	if suggested := string(d.Run("suggest")); strings.Contains(suggested, "{effect:") || !strings.Contains(suggested, "runs this tool itself") {
		t.Error(suggested)
	}
	d.write(d.Path("next.yaml"), "rules: [{timeout: 1ms}]")
	if replayed := string(d.Run("replay", d.Path("next.yaml"))); !strings.Contains(replayed, "1 allowed") {
		t.Error(replayed)
	}
}

func TestNoFileHoldsWhatIsRedacted(t *testing.T) {
	d := newDesk(t, "")
	secret := "Plum-" + "4471-tree"
	c := d.bash("mysql --password=" + secret).passes()
	for _, ended := range []bool{false, true} {
		if ended {
			c.ends("PostToolUseFailure", `,"error":"Exit code 1\naccess denied with `+secret+`"`)
		}
		_ = filepath.WalkDir(d.Dir, func(path string, _ os.DirEntry, _ error) error {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret)) {
				t.Errorf("%s holds the password", path)
			}
			return nil
		})
	}
	d.wantRows("claude-code Bash destructive tool_error exit_1")
}

func TestHooksAloneGetAlerts(t *testing.T) {
	heard := make(chan string, 9)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	t.Cleanup(webhook.Close)
	d := newDesk(t, "rules: [{tool: Bash, approval: {wait: 0s}}]\nalerts: [{name: waiting, approval_pending: true, webhook: "+webhook.URL+"}]\n")
	d.bash("make").refused("approvals approve")
	select {
	case alert := <-heard:
		if !strings.Contains(alert, "Bash") {
			t.Errorf("the alert is %s", alert)
		}
	case <-time.After(rig.Patience):
		t.Fatal("no alert came")
	}
}

func TestHooksAlonePrune(t *testing.T) {
	d := newDesk(t, "")
	s, err := store.Open(d.Path("decklog.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	then := time.Now().AddDate(0, -2, 0)
	old := &calllog.Row{ID: call.NewID(then), Time: then, Workspace: "default", Source: calllog.Hook, Server: "codex", Tool: "Old"}
	if err := s.InsertCalls(t.Context(), "default", []*calllog.Row{old}); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the old row is pruned", func() bool {
		d.write(d.Path("decklog.yaml"), "retention: 30d\n") // on a busy machine one brief round may not do
		d.bash("ls").passes().succeeds()
		return !bytes.Contains(d.Run("export"), []byte(`"Old"`))
	})
}

func TestLateChoresBringBackNoRemovedHome(t *testing.T) {
	d := newDesk(t, "")
	rules := filepath.Join(d.project, "rules.yaml")
	d.write(rules, denyTouch)
	if err := os.RemoveAll(d.Dir); err != nil {
		t.Fatal(err)
	}
	out, _ := d.Command("hook", "claude-code", "--config", rules, "--chores", d.Path("hooks/chores-1")).CombinedOutput()
	if _, err := os.Stat(d.Dir); err == nil || !bytes.Contains(out, []byte("chores-1.lock")) {
		t.Errorf("the home: %v; the chores said %q", err, out)
	}
}

func TestPanicRefusesAChange(t *testing.T) {
	d := newDesk(t, "rules: [{tool: Bash, approval: true}]\n")
	client, _ := hook.Named("claude-code")
	var said bytes.Buffer
	hook.Hook{
		Client: client, Home: home.Home{Dir: d.Dir}, Config: d.Path("decklog.yaml"), Workspace: "default", Log: slog.New(slog.DiscardHandler),
		In: strings.NewReader(d.bash("make").event("PreToolUse", "")), Out: &said,
		StartChores: func(*config.Config) { panic("oops") },
	}.Run(t.Context())
	if !strings.Contains(said.String(), `"deny"`) || !strings.Contains(said.String(), "oops") {
		t.Errorf("the hook said %q", &said)
	}
}

func TestCopilotsCallThroughClaudeCodesSettingsIsOneCall(t *testing.T) {
	d := newDesk(t, denyTouch)
	d.Env = append(d.Env, "COPILOT_PROJECT_DIR="+d.project)
	borrowed := fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"s1","timestamp":"2026-01-01T00:00:00Z","cwd":%q,"tool_name":"Bash","tool_input":{"command":"touch x"}}`, d.project)
	d.write(filepath.Join(d.project, ".claude/settings.json"), `{"hooks":{"PreToolUse":[{"hooks":[{"command":"decklog hook claude-code"}]}]}}`)
	for _, own := range []string{"", "decklog hook copilot --config other.yaml", "/bin/decklog hook copilot"} {
		d.write(filepath.Join(d.user, ".copilot/hooks/decklog.json"), fmt.Sprintf(`{"hooks":{"preToolUse":[{"bash":%q}]}}`, own))
		if said := d.send("claude-code", borrowed); strings.Contains(said, "hookSpecificOutput") == strings.HasSuffix(own, "copilot") {
			t.Errorf("beside %q the hook said %q", own, said)
		}
	}
	d.wantRows("copilot Bash write denied", "copilot Bash write denied")
}

func TestRowsLeaveOutWhatAnAgentsOwnToolsRead(t *testing.T) {
	d := newDesk(t, "tools: {Monitor: {prose: masked}}\n")
	for _, c := range []struct{ client, tool, response string }{
		{"claude-code", "Bash", `{"stdout":"zebrafish","stderr":"zebrafish","interrupted":false}`},
		{"claude-code", "Edit", `{"filePath":"/p/a","originalFile":"zebrafish","structuredPatch":[{"lines":["-zebrafish"]}]}`},
		{"claude-code", "NotebookEdit", `{"old_source":"zebrafish","updated_file":"zebrafish"}`},
		{"claude-code", "Read", `{"type":"notebook","file":{"cells":[{"source":"zebrafish"}]}}`},
		{"cursor", "Shell", `"{\"exitCode\":0,\"stdout\":\"zebrafish\"}"`},
		{"claude-code", "Monitor", `{"stdout":"as configured"}`},
		{"claude-code", "mcp__shop__order", `{"status":"shipped"}`},
	} {
		d.call(c.client, c.tool, `{"command":"ls"}`).passes().ends("PostToolUse", `,"tool_response":`+c.response)
	}
	rows := string(d.Run("export"))
	if strings.Contains(rows, "zebrafish") || !strings.Contains(rows, "as configured") || !strings.Contains(rows, "shipped") {
		t.Errorf("the rows are %s", rows)
	}
}

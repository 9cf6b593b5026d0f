package hook

import (
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

// timeout is what a client is told to allow a hook. A client runs the tool when
// that has passed, so a hook answers earlier.
const timeout = 10 * time.Minute

// Client is a coding agent that has hooks.
type Client struct {
	Name        string // as in "decklog hook NAME", and a row's server
	Title       string
	Program     string // its command
	Events      []Event
	TimeoutUnit time.Duration // in its settings

	// Where hooks are registered. A name that starts with ~ or a variable is the
	// user's own file, and any other lies in a project.
	hookFiles, settings []string
	defaultTimeout      time.Duration
	projectVariable     string

	reads, edits, shells string // its tools, by name. Any other is destructive
	deny                 string // the form of a refusal, with %[1]s for the reason
	// shellOutcome reads the exit code from a shell's output, and reports whether it was there.
	shellOutcome func(output string) (code string, known bool)
}

// Event is one to register the hook for.
type Event struct {
	Name    string // as the client's settings spell it
	Timeout time.Duration
	phase   phase
}

type phase uint8

const (
	unknown phase = iota
	before
	after
	afterFailure
	turnEnd
	sessionEnd
)

// events takes a name for each phase in order, or "".
func events(names ...string) (list []Event) {
	for i, name := range names {
		e := Event{name, timeout, phase(i + 1)}
		if e.phase == sessionEnd {
			e.Timeout = 3 * time.Second // a client that is quitting waits no longer
		}
		if name != "" {
			list = append(list, e)
		}
	}
	return list
}

const claudeDeny = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":%[1]s}}`

// Clients lists the clients. A tool that only steers the agent, such as one that
// starts a subagent whose own calls pass the hook, counts as a read.
func Clients() []Client {
	return []Client{{
		Name: "claude-code", Title: "Claude Code", Program: "claude",
		Events:    events("PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"),
		hookFiles: []string{"~/.claude/settings.json", "$CLAUDE_CONFIG_DIR/settings.json", ".claude/settings.json", ".claude/settings.local.json"},

		TimeoutUnit: time.Second, defaultTimeout: 10 * time.Minute, projectVariable: "CLAUDE_PROJECT_DIR", deny: claudeDeny,
		reads: `Read Glob Grep LS LSP NotebookRead WebFetch WebSearch ToolSearch ListMcpResourcesTool ReadMcpResourceTool
			Agent Task ListAgents Skill AskUserQuestion EnterPlanMode ExitPlanMode ReportFindings ScheduleWakeup StructuredOutput
			TodoWrite TaskCreate TaskUpdate TaskGet TaskList TaskOutput BashOutput CronList`,
		edits:        "Write Edit MultiEdit NotebookEdit",
		shells:       "Bash PowerShell Monitor",
		shellOutcome: func(string) (string, bool) { return "0", true }, // a failure is another event
	}, {
		Name: "codex", Title: "Codex CLI", Program: "codex",
		Events:    events("PreToolUse", "PostToolUse", "", "Stop", "SessionEnd"),
		hookFiles: []string{"~/.codex/hooks.json", "$CODEX_HOME/hooks.json", ".codex/hooks.json"},
		settings:  []string{".codex/config.toml"},

		TimeoutUnit: time.Second, defaultTimeout: 10 * time.Minute, deny: claudeDeny,
		reads: `view_image web_search tool_search list_mcp_resources list_mcp_resource_templates read_mcp_resource
			update_plan request_user_input list_agent_models spawn_agent wait_agent`,
		edits:        "apply_patch",
		shells:       "Bash",
		shellOutcome: func(string) (string, bool) { return "", false },
	}, {
		Name: "gemini", Title: "Gemini CLI", Program: "gemini",
		Events:    events("BeforeTool", "AfterTool", "", "AfterAgent", "SessionEnd"),
		hookFiles: []string{"~/.gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json", ".gemini/settings.json"},

		TimeoutUnit: time.Millisecond, defaultTimeout: time.Minute, projectVariable: "GEMINI_PROJECT_DIR",
		deny: `{"decision":"deny","reason":%[1]s}`,
		reads: `read_file read_many_files list_directory glob grep_search search_file_content web_fetch google_web_search
			list_background_processes read_background_output get_internal_docs
			write_todos update_topic ask_user enter_plan_mode exit_plan_mode invoke_agent activate_skill complete_task`,
		edits:        "write_file replace save_memory",
		shells:       "run_shell_command",
		shellOutcome: geminiExit,
	}, {
		Name: "copilot", Title: "Copilot CLI", Program: "copilot",
		Events:    events("preToolUse", "postToolUse", "postToolUseFailure", "agentStop", "sessionEnd"),
		hookFiles: []string{"~/.copilot/hooks", "$COPILOT_HOME/hooks", ".github/hooks"},
		settings:  []string{".copilot/config.json", ".copilot/settings.json"},

		TimeoutUnit: time.Second, defaultTimeout: 30 * time.Second, projectVariable: "COPILOT_PROJECT_DIR",
		deny: `{"permissionDecision":"deny","permissionDecisionReason":%[1]s}`,
		reads: `view grep rg glob web_fetch web_search read_bash list_bash read_powershell list_powershell fetch_copilot_cli_documentation
			session_store_sql task read_agent write_agent list_agents skill ask_user report_intent update_todo task_complete`,
		edits:        "create edit apply_patch sql",
		shells:       "bash powershell",
		shellOutcome: copilotExit,
	}, {
		Name: "cursor", Title: "Cursor", Program: "cursor-agent",
		Events:    events("preToolUse", "postToolUse", "postToolUseFailure", "stop", "sessionEnd"),
		hookFiles: []string{"~/.cursor/hooks.json", ".cursor/hooks.json"},

		TimeoutUnit: time.Second, defaultTimeout: 30 * time.Second, // a guess, since none is documented
		projectVariable: "CURSOR_PROJECT_DIR",
		deny:            `{"permission":"deny","user_message":%[1]s,"agent_message":%[1]s}`,
		reads:           "Read Grep Glob WebFetch WebSearch Task",
		edits:           "Write",
		shells:          "Shell",
		shellOutcome:    cursorExit,
	}}
}

// Named returns the client of that name.
func Named(name string) (Client, bool) {
	all := Clients()
	if i := slices.IndexFunc(all, func(c Client) bool { return c.Name == name }); i >= 0 {
		return all[i], true
	}
	return Client{}, false
}

// refusal is what makes the client refuse a call. Nothing is said to pass one:
// "allow" would skip the client's own permission prompt.
func (c Client) refusal(reason string) []byte {
	return fmt.Appendf(nil, c.deny+"\n", wire.Quote("decklog: "+reason))
}

// Package demo drives the example shop through the real decklog binary, as an
// agent and its operator would.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/cli/demo/shop"
	dirs "github.com/decklog/decklog/internal/home"
)

// approvalRule continues the rules of the shop's own configuration.
const approvalRule = `  - tool: delete_order
    when: args.id == 3
    approval: true
`

type demo struct {
	binary, home   string
	stdout, stderr io.Writer
	agent          *mcp.ClientSession
}

// Run plays the demo in a new scratch home, which it leaves for the user to
// look into, and returns that home.
func Run(ctx context.Context, binary string, stdout, stderr io.Writer) (home string, err error) {
	if home, err = os.MkdirTemp("", "decklog-demo-"); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(home, "decklog.yaml"), slices.Concat(shop.Config, []byte(approvalRule)), 0o600); err != nil {
		return "", err
	}
	d := &demo{binary: binary, home: home, stdout: stdout, stderr: stderr}
	if err := d.makeCalls(ctx); err != nil {
		return "", fmt.Errorf("demo: %w", err)
	}
	if err := d.readRecords(ctx); err != nil {
		return "", fmt.Errorf("demo: %w", err)
	}
	fmt.Fprintf(stdout, `
Try next:
  decklog --home %[1]s logs --record order:3
  decklog --home %[1]s show ID
  decklog --home %[1]s audit list
  decklog run -- YOUR-SERVER

That home is a scratch folder; delete it when you are done.
`, dirs.Quote(home))
	return home, nil
}

// command runs decklog on the scratch home, whatever the user has configured.
func (d *demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "DECKLOG_") || strings.HasPrefix(pair, "MCP_") || strings.HasPrefix(pair, "OTEL_")
	})
	cmd.Env = append(cmd.Env, "DECKLOG_HOME="+d.home)
	cmd.Dir, cmd.Stderr = d.home, d.stderr
	return cmd
}

func (d *demo) makeCalls(ctx context.Context) (err error) {
	fmt.Fprintln(d.stdout, `An agent calls a shop server that has no guards of its own. decklog stands between
them with three rules: 2 s a call, 3 deletes a session, and approval for order 3.`)
	wrapper := d.command(ctx, "run", "--", d.binary, "demo", "shop", "shop.db")
	client := mcp.NewClient(&mcp.Implementation{Name: "demo-agent", Version: "1"}, nil)
	if d.agent, err = client.Connect(ctx, &mcp.CommandTransport{Command: wrapper}, nil); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.agent.Close()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // or Close would wait for a call that is still held

	for _, step := range []struct {
		tool, arguments string
		held            bool
	}{
		{tool: "count_orders", arguments: `{"status":"paid"}`},
		{tool: "delete_order", arguments: `{"id":"seven","confirm":true}`},
		{tool: "slow_report", arguments: `{"seconds":6}`},
		{tool: "delete_order", arguments: `{"id":1,"confirm":true}`},
		{tool: "delete_order", arguments: `{"id":2,"confirm":true}`},
		{tool: "delete_order", arguments: `{"id":3,"confirm":true}`, held: true},
		{tool: "delete_order", arguments: `{"id":4,"confirm":true}`},
	} {
		fmt.Fprintf(d.stdout, "\n> %s %s\n", step.tool, step.arguments)
		answer := make(chan string, 1)
		go func() { answer <- d.call(ctx, step.tool, step.arguments) }()
		if step.held {
			if err := d.approve(ctx); err != nil {
				return err
			}
		}
		fmt.Fprintln(d.stdout, " ", strings.ReplaceAll(<-answer, "\n", "\n  "))
	}
	return nil
}

// call returns what the agent would read.
func (d *demo) call(ctx context.Context, tool, arguments string) string {
	result, err := d.agent.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)})
	if err != nil {
		return strings.TrimPrefix(err.Error(), `calling "tools/call": `)
	}
	var texts []string
	for _, block := range result.Content {
		if text, ok := block.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return strings.Join(texts, " ")
}

// approve plays the person who finds the held call and lets it run.
func (d *demo) approve(ctx context.Context) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		listed, err := d.command(ctx, "approvals", "list", "--json").Output()
		if err != nil {
			return err
		}
		var pending struct {
			ID string `json:"id"`
		}
		if json.Unmarshal(listed, &pending) == nil {
			fmt.Fprintf(d.stdout, "  The call is held. A person runs: decklog approvals approve %s\n", pending.ID)
			approve := d.command(ctx, "approvals", "approve", pending.ID, "--yes")
			approve.Stderr = nil
			return approve.Run()
		}
	}
	return errors.New("the call was not held for approval")
}

func (d *demo) readRecords(ctx context.Context) error {
	checkpoint, err := d.command(ctx, "audit", "checkpoint").Output()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(d.home, "checkpoint.txt"), checkpoint, 0o600); err != nil {
		return err
	}
	for _, args := range [][]string{{"logs"}, {"summary"}, {"audit", "verify", "--checkpoint", "checkpoint.txt"}} {
		fmt.Fprintln(d.stdout, "\n$ decklog", strings.Join(args, " "))
		cmd := d.command(ctx, args...)
		cmd.Stdout = d.stdout
		if err := cmd.Run(); err != nil {
			return err
		}
	}
	return nil
}

package agents

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// wrap starts a wrapper that hooks know of. It has had one call.
func (d *desk) wrap(name string) *rig.Wrapper {
	w := rig.Start(d.t, d.Command(append([]string{"run", "--name", name, "--"}, d.Puppet("-changes", d.Path("changes"))...)...))
	w.Greet()
	w.Call("echo", "{}")
	testenv.Eventually(d.t, "the wrapper announces its tools", func() bool {
		files, _ := os.ReadDir(d.Path("hooks/wrappers"))
		return len(files) > 0
	})
	return w
}

func TestUnwrappedServerMeetsTheRulesForItsName(t *testing.T) {
	d := newDesk(t, "tools: {my-shop/list-*: {effect: read}}\nrules: [{tool: my-shop/refund, deny: No refunds.}]\n")
	for client, prefix := range map[string]string{"claude-code": "mcp__my-shop__", "codex": "mcp__my_shop__", "gemini": "mcp_my-shop_", "copilot": "my-shop-"} {
		d.call(client, prefix+"refund", `{}`).refused("No refunds.")
	}
	d.Run("pause", "--server", "my-shop")
	d.call("codex", "mcp__my_shop__order", `{}`).refused("paused")
	d.call("copilot", "my-shop-new-order", `{}`).refused("paused")
	d.Run("pause")
	d.call("copilot", "my-shop-list-orders", `{}`).passes()
	d.call("copilot", "my-shop-order", `{}`).refused("paused")
}

func TestCallThroughHookAndWrapperIsOneCall(t *testing.T) {
	for client, tool := range map[string]string{"claude-code": "mcp__my-shop__change", "copilot": "my-shop-change"} {
		for _, name := range []string{"my-shop", "another"} { // a hook knows only the first for wrapped
			t.Run(client+"/"+name, func(t *testing.T) {
				d := newDesk(t, "rules: [{tool: change, approval: true}, {tool: change, limit: {calls: 2, per: session}}]\n")
				d.approveAll()
				w := d.wrap(name)
				for i, want := range []string{"", "", "rate_limited"} {
					c := d.call(client, tool, `{"mark":"m"}`).passes()
					meta := map[string]string{"claude-code": `,"_meta":{"claudecode/toolUseId":"` + c.id + `"}`}[client]
					if a := w.Call("change", `{ "mark": "m" }`+meta); a.Code() != want {
						t.Errorf("call %d ended with %q", i, a.Code())
					}
					c.succeeds()
				}
				w.Close()
				rows := d.wantRows(name+" echo read ok", name+" change write ok", name+" change write ok", name+" change write rate_limited")
				if changes, _ := os.ReadFile(d.Path("changes")); string(changes) != "m\nm\n" || rows[0].Run != rows[1].Run {
					t.Errorf("the server ran %q, in the runs %s and %s", changes, rows[0].Run, rows[1].Run)
				}
				d.wantTrail("approved intent succeeded approved intent succeeded")
			})
		}
	}
}

func TestRuleByTheAgentsNameHoldsWrappedOrNot(t *testing.T) {
	d := newDesk(t, "rules: [{tool: [mcp__shop__change, mcp__bare__change], limit: {calls: 2, per: workspace}}]\n")
	w := d.wrap("shop")
	d.call("claude-code", "mcp__bare__change", `{"mark":"m"}`).passes().succeeds()
	for range 2 {
		c := d.call("claude-code", "mcp__shop__change", `{"mark":"m"}`).passes()
		w.Call("change", c.input)
		c.succeeds()
	}
	w.Close()
	d.wantRows("shop echo read ok", "claude-code mcp__bare__change destructive ok", "shop change write ok", "shop change write rate_limited")
}

func TestWrappedToolHasItsOwnEffectUnderAnyName(t *testing.T) {
	d := newDesk(t, "rules: [{effect: destructive, deny: Nothing destructive.}]\n")
	w := d.wrap("another")
	d.write(filepath.Join(d.user, ".claude.json"), `{"mcpServers":{"shop":{"command":"decklog","args":["run","--","x"]},"bare":{"command":"x"}}}`)
	d.call("claude-code", "mcp__bare__echo", "{}").refused("Nothing destructive.")
	d.call("claude-code", "mcp__unlisted__echo", "{}").refused("Nothing destructive.")
	for _, c := range []toolCall{d.call("claude-code", "mcp__shop__echo", "{}"), d.call("cursor", "MCP:change", `{"mark":"m"}`)} {
		c.passes()
		w.Call(c.tool[strings.LastIndexAny(c.tool, "_:")+1:], c.input)
		c.succeeds()
	}

	// A pause holds though the hook has written the intent.
	c := d.call("cursor", "MCP:change", `{"mark":"n"}`).passes()
	d.Run("pause", "--server", "another")
	w.Call("change", c.input)
	d.call("cursor", "MCP:change", `{"mark":"o"}`).refused("paused")

	d.write(filepath.Join(d.project, ".cursor/mcp.json"), `{"mcpServers":{"bare":{"url":"http://127.0.0.1:1"}}}`)
	d.call("cursor", "MCP:echo", "{}").refused("Nothing destructive.")
	w.Close()
	d.wantRows("another echo read ok", "claude-code mcp__bare__echo destructive denied", "claude-code mcp__unlisted__echo destructive denied",
		"another echo read ok", "another change write ok", "another change write paused", "cursor MCP:change write paused", "cursor MCP:echo destructive denied")
	d.wantTrail("intent succeeded intent not_run")
}

func TestCallThroughHookAndGatewayIsOneCall(t *testing.T) {
	for client, prefix := range map[string]string{"claude-code": "mcp__shop__", "gemini": "mcp_shop_"} {
		t.Run(client, func(t *testing.T) {
			d := newDesk(t, "")
			d.write(d.Path("decklog.yaml"), fmt.Sprintf(`servers: {shop: {command: [%q]}}
rules:
  - {tool: change, approval: true, limit: {calls: 2, per: workspace}}
  - {tool: change, mark: changed}
  - {tool: Bash, unless_after: changed, deny: Change first.}
`, d.Puppet()[0]))
			key, gateway := strings.TrimSpace(string(d.Run("keys", "create", "agent", "--scope", "read,write"))), d.Serve()
			d.approveAll()
			post := func(tool, id string) {
				meta := map[string]string{"claude-code": `,"_meta":{"claudecode/toolUseId":"` + id + `"}`}[client]
				body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"mark":"m"}` + meta + `}}`
				r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway.URL()+"/mcp/shop", strings.NewReader(body))
				r.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
				response, err := http.DefaultClient.Do(r)
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
					t.Fatalf("%s", answer)
				}
			}
			d.bash("ls").refused("Change first.")
			for _, tool := range []string{"change", "change", "echo"} {
				c := d.call(client, prefix+tool, `{"mark":"m"}`).passes()
				post(tool, c.id)
				c.succeeds()
			}
			d.bash("ls").passes().succeeds()
			gateway.Stop()
			d.wantRows("claude-code Bash read denied", "shop change write ok", "shop change write ok", "shop echo read ok", "claude-code Bash read ok")
			d.wantTrail("approved intent succeeded approved intent succeeded")
		})
	}
}

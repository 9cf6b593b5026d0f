package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	dirs "github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/wait"
)

const liveConfig = `max_size: 100MB
rules:
  - timeout: 2s
  - tool: delete_order
    limit: {calls: 3, per: session}
  - tool: refund
    when: args.amount > 500
    approval: {wait: 30m}
`

// warmUp gives the first page something to score.
const warmUp = 4 * time.Second

// habit is a call that an agent keeps making. In its arguments, # is a number that varies.
type habit struct {
	tool, arguments string
	every           time.Duration
}

type liveAgent struct {
	name   string
	server []string // arguments of "decklog demo"
	habits []habit
}

func liveAgents() []liveAgent {
	const ms = time.Millisecond
	return []liveAgent{
		{"ops-agent", []string{"shop", "shop.db"}, []habit{
			{"count_orders", `{"status":"paid"}`, 200 * ms},
			{"count_orders", `{"status":#}`, 1500 * ms},
			{"list_customers", `{}`, 300 * ms},
			{"delete_order", `{"id":#,"confirm":false}`, 20 * time.Second},
		}},
		{"checkout-agent", []string{"pretend", "billing"}, []habit{
			{"charge_card", `{"order_id":#,"amount":42}`, 1200 * ms},
			{"charge_card", `{"order_id":#,"amount":18.5}`, 1200 * ms},
			{"charge_card", `{"order_id":#,"amount":99}`, 1200 * ms},
			{"charge_card", `{"order_id":#,"amount":7.25}`, 1200 * ms},
			{"charge_card", `{"order_id":#,"amount":150}`, 1200 * ms},
			{"get_invoice", `{"order_id":#}`, 120 * ms},
			{"refund", `{"order_id":#,"amount":18.5}`, 3 * time.Second},
			{"refund", `{"order_id":#,"amount":1250,"note":"Arrived damaged","notify":"alice@example.com"}`, 20 * time.Second},
		}},
		{"support-agent", []string{"pretend", "helpdesk"}, []habit{
			{"search_tickets", `{"customer_id":#,"status":"open"}`, 120 * ms},
			{"send_reply", `{"ticket_id":#,"text":"Your order is on its way."}`, 200 * ms},
		}},
	}
}

// RunLive serves the dashboard of a scratch home, in which agents keep making
// real calls through decklog until ctx ends. Then it deletes the home.
func RunLive(ctx context.Context, binary, listen string, stdout, stderr io.Writer) error {
	home, err := os.MkdirTemp("", "decklog-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if err := os.WriteFile(filepath.Join(home, "decklog.yaml"), []byte(liveConfig), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(stderr, `Three agents are calling three example servers through decklog. One tool is
failing, and a large refund waits for your approval. Until you stop, commands work too:
  decklog --home %s summary

`, dirs.Quote(home))
	d := &demo{binary: binary, home: home, stdout: stdout, stderr: stderr}
	if err := d.live(ctx, listen); err != nil && ctx.Err() == nil {
		return fmt.Errorf("demo: %w", err)
	}
	return nil
}

func (d *demo) live(ctx context.Context, listen string) error {
	var sessions []*mcp.ClientSession
	var calls sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		calls.Wait()
		for _, s := range sessions {
			_ = s.Close() // the terminal's interrupt may have ended it first
		}
	}()
	for _, agent := range liveAgents() {
		wrapper := d.command(context.WithoutCancel(ctx), append([]string{"run", "--", d.binary, "demo"}, agent.server...)...)
		wrapper.Stderr = nil // it would announce each held call
		session, err := mcp.NewClient(&mcp.Implementation{Name: agent.name, Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: wrapper}, nil)
		if err != nil {
			return err
		}
		sessions = append(sessions, session)
		for _, h := range agent.habits {
			calls.Go(func() { h.keep(ctx, session) })
		}
	}
	wait.For(ctx, warmUp)
	ui := d.command(ctx, "ui", "--listen", listen)
	ui.Stdout = d.stdout
	if err := ui.Run(); err != nil {
		return fmt.Errorf("the dashboard ended: %w", err)
	}
	return nil
}

// keep makes the call again and again, at a pace that swells and ebbs.
func (h habit) keep(ctx context.Context, session *mcp.ClientSession) {
	for start := time.Now(); ; {
		arguments := strings.ReplaceAll(h.arguments, "#", strconv.Itoa(1000+rand.IntN(300)))
		_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: h.tool, Arguments: jsontext.Value(arguments)}) // failures are the show
		tide := 1 + 0.4*math.Sin(time.Since(start).Seconds()/22)
		if !wait.For(ctx, time.Duration(float64(h.every)*tide*(0.5+rand.Float64()))) {
			return
		}
	}
}

package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/wait"
)

// pretend is a tool that does nothing but take its time and sometimes fail.
type pretend struct {
	server, name  string
	effect        call.Effect
	required      string // its one required argument, an integer
	median        time.Duration
	fails, stalls float64 // the fractions of its calls that do
	result        string
	failure       string
}

func pretends() []pretend {
	const ms = time.Millisecond
	return []pretend{
		{"billing", "charge_card", call.Write, "order_id", 320 * ms, 0.07, 0.16, `{"status":"charged"}`, `{"code":"card_declined"}`},
		{"billing", "get_invoice", call.Read, "order_id", 24 * ms, 0, 0, `{"status":"paid","total_cents":4200,"email":"alice@example.com"}`, ""},
		{"billing", "refund", call.Send, "order_id", 180 * ms, 0, 0, `{"status":"refunded"}`, ""},
		{"helpdesk", "search_tickets", call.Read, "customer_id", 65 * ms, 0.005, 0, `{"tickets":[{"id":311,"status":"open"}]}`, `{"code":"index_busy"}`},
		{"helpdesk", "send_reply", call.Send, "ticket_id", 140 * ms, 0.14, 0, `{"status":"sent"}`, `{"code":"mailbox_full"}`},
	}
}

// ServePretend runs one of the made-up servers on stdin and stdout.
func ServePretend(ctx context.Context, name string) error {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1.0.0"}, nil)
	for _, p := range pretends() {
		if p.server == name {
			server.AddTool(&mcp.Tool{
				Name:        p.name,
				InputSchema: jsontext.Value(fmt.Sprintf(`{"type":"object","properties":{%[1]q:{"type":"integer"}},"required":[%[1]q]}`, p.required)),
				Annotations: &mcp.ToolAnnotations{ReadOnlyHint: p.effect == call.Read, DestructiveHint: new(false), OpenWorldHint: new(p.effect == call.Send)},
			}, p.run)
		}
	}
	err := server.Run(ctx, &mcp.StdioTransport{})
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func (p pretend) run(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	takes, luck := time.Duration(float64(p.median)*math.Exp(rand.NormFloat64()/2)), rand.Float64()
	if luck > 1-p.stalls {
		takes = time.Minute
	}
	if !wait.For(ctx, takes) {
		return nil, ctx.Err()
	}
	body, failed := p.result, luck < p.fails
	if failed {
		body = p.failure
	}
	return &mcp.CallToolResult{IsError: failed, Content: []mcp.Content{&mcp.TextContent{Text: body}}, StructuredContent: jsontext.Value(body)}, nil
}

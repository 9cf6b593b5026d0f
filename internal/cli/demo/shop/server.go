// Package shop is the example MCP server behind examples/shop and decklog demo.
// It is plain on purpose: every guard comes from decklog.
package shop

import (
	"context"
	"database/sql"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/examples"
)

// Config is the shop's decklog.yaml.
var Config = examples.ShopConfig

// Serve runs the shop on stdin and stdout until the client leaves or ctx ends.
func Serve(ctx context.Context, dbPath string) error {
	db, err := Open(ctx, dbPath)
	if err != nil {
		return err
	}
	defer db.Close()
	err = NewServer(db).Run(ctx, &mcp.StdioTransport{})
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// NewServer returns the shop's tools over a database from [Open].
func NewServer(db *sql.DB) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	t := tools{db}
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	mcp.AddTool(server, &mcp.Tool{
		Name:        "list_customers",
		Description: "List all customers.",
		Annotations: reads,
	}, t.listCustomers)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "count_orders",
		Description: "Count all orders, or those with one status.",
		Annotations: reads,
	}, t.countOrders)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "delete_order",
		Description: "Delete an order for good. Nothing happens unless confirm is true.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)},
	}, t.deleteOrder)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "slow_report",
		Description: "Total the orders, after waiting for a number of seconds.",
		Annotations: reads,
	}, t.slowReport)
	return server
}

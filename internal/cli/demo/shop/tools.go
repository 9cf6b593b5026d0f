package shop

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/decklog/decklog/internal/wait"
)

// tools holds the handlers. The SDK infers each schema from a handler's types,
// and turns a handler's error into a result with isError.
type tools struct{ db *sql.DB }

type customer struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email"`
}

type customerList struct {
	Customers []customer `json:"customers"`
}

func (t tools) listCustomers(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, customerList, error) {
	list := customerList{Customers: []customer{}}
	rows, err := t.db.QueryContext(ctx, `SELECT id, name, email FROM customers ORDER BY id`)
	if err != nil {
		return nil, list, err
	}
	defer rows.Close()
	for rows.Next() {
		var c customer
		if err := rows.Scan(&c.ID, &c.Name, &c.Email); err != nil {
			return nil, list, err
		}
		list.Customers = append(list.Customers, c)
	}
	return nil, list, rows.Err()
}

var statuses = []string{"pending", "paid", "shipped", "cancelled"}

type countInput struct {
	Status string `json:"status,omitempty" jsonschema:"count only the orders with this status, such as paid"`
}

type orderCount struct {
	Status string `json:"status,omitempty"`
	Count  int    `json:"count"`
}

func (t tools) countOrders(ctx context.Context, _ *mcp.CallToolRequest, in countInput) (*mcp.CallToolResult, orderCount, error) {
	out := orderCount{Status: in.Status}
	if in.Status != "" && !slices.Contains(statuses, in.Status) {
		return nil, out, fmt.Errorf("unknown status %q: use one of %s", in.Status, strings.Join(statuses, ", "))
	}
	err := t.db.QueryRowContext(ctx, `SELECT count(*) FROM orders WHERE ? IN ('', status)`, in.Status).Scan(&out.Count)
	return nil, out, err
}

type deleteInput struct {
	ID      int64 `json:"id" jsonschema:"the order to delete"`
	Confirm bool  `json:"confirm,omitempty" jsonschema:"must be true for the order to be deleted"`
}

type deletion struct {
	ID      int64  `json:"id"`
	Deleted bool   `json:"deleted"`
	Hint    string `json:"hint,omitempty"`
}

func (t tools) deleteOrder(ctx context.Context, _ *mcp.CallToolRequest, in deleteInput) (*mcp.CallToolResult, deletion, error) {
	if !in.Confirm {
		return nil, deletion{ID: in.ID, Hint: "call again with confirm set to true"}, nil
	}
	out := deletion{Deleted: true}
	err := t.db.QueryRowContext(ctx, `DELETE FROM orders WHERE id = ? RETURNING id`, in.ID).Scan(&out.ID)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("there is no order %d", in.ID)
	}
	return nil, out, err
}

const maxReportSeconds = 24 * 60 * 60

type reportInput struct {
	Seconds int `json:"seconds" jsonschema:"how long the report takes"`
}

type report struct {
	Orders     int   `json:"orders"`
	TotalCents int64 `json:"total_cents"`
}

func (t tools) slowReport(ctx context.Context, _ *mcp.CallToolRequest, in reportInput) (*mcp.CallToolResult, report, error) {
	var out report
	if in.Seconds < 0 || in.Seconds > maxReportSeconds {
		return nil, out, fmt.Errorf("seconds must be from 0 to %d", maxReportSeconds)
	}
	if !wait.For(ctx, time.Duration(in.Seconds)*time.Second) {
		return nil, out, ctx.Err()
	}
	err := t.db.QueryRowContext(ctx, `SELECT count(*), coalesce(sum(total_cents), 0) FROM orders`).Scan(&out.Orders, &out.TotalCents)
	return nil, out, err
}

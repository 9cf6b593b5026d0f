// Command sqlserver is an MCP server for tests, which runs SQL on the SQLite file that it is given.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	_ "modernc.org/sqlite" // the driver
)

type input struct {
	Query string `json:"query"`
}

func main() {
	db, err := sql.Open("sqlite", "file:"+os.Args[1]+"?_pragma=busy_timeout(60000)")
	if err != nil {
		log.Fatal(err)
	}
	execute := func(ctx context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		result, err := db.ExecContext(ctx, in.Query)
		if err != nil {
			return nil, nil, err
		}
		n, err := result.RowsAffected()
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(n, " rows changed")}}}, nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "sql", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "read_query", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, execute)
	mcp.AddTool(server, &mcp.Tool{Name: "write_query"}, execute)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

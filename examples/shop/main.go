// Shop is a small MCP server with no guards of its own, for trying decklog on.
// It speaks on stdio and keeps its data in the SQLite file that MCP_DB names.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/decklog/decklog/internal/cli/demo/shop"
)

func main() {
	if err := shop.Serve(context.Background(), cmp.Or(os.Getenv("MCP_DB"), "shop.db")); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

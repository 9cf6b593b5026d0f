// Command decklog guards and records MCP tool calls.
package main

import (
	"os"

	"github.com/decklog/decklog/internal/cli"
)

func main() {
	reapOrphans(func() { os.Exit(cli.Main()) })
}

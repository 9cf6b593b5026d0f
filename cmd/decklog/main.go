// Command decklog guards and records MCP tool calls.
package main

import (
	"os"

	"github.com/decklog/decklog/internal/cli"
	"github.com/decklog/decklog/internal/cli/startup"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] != "hook" { // a hook is over before it needs a collection
		startup.End()
	}
	reapOrphans(func() { os.Exit(cli.Main()) })
}

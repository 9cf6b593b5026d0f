// Command outside is copied into a module of its own. It reports what its imports
// have started, and then makes one call through Guard.Do.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"runtime"

	"github.com/decklog/decklog"
	_ "github.com/decklog/decklog/mcpgo"
	_ "github.com/decklog/decklog/mcpsdk"
)

func main() {
	flags := 0
	flag.VisitAll(func(*flag.Flag) { flags++ })
	fmt.Printf("goroutines: %d, flags: %d\n", runtime.NumGoroutine(), flags)

	guard, err := decklog.Open(context.Background(), decklog.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// There is no Close: the row must reach the command all the same.
	_, err = guard.Do(context.Background(), decklog.Call{Tool: "create_order", Effect: decklog.Write}, func(context.Context) (json.RawMessage, error) {
		return json.RawMessage(`{"order_id": 7}`), nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

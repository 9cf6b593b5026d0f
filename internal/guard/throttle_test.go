package guard

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/wire"
)

func TestLargeJSONWaitsOnlyBehindLikeWorkOfItsCaller(t *testing.T) {
	large := []byte(`{"a":"` + strings.Repeat("a", smallJSON) + `"}`)
	busy, other := Caller{User: "busy"}, Caller{User: "other"}
	for _, c := range []struct {
		name  string
		queue queue
		work  func(f *Flight)
	}{
		{"parse", parsing, func(f *Flight) { f.guard.Throttle(f.Caller, f.Arguments)() }},
		{"digest", parsing, func(f *Flight) { f.inputDigest() }},
		{"arguments", argumentChecks, func(f *Flight) { f.valid(f.guard.background) }},
		{"result", resultChecks, func(f *Flight) { f.checkResult(f.Arguments) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := New(Parts{Keys: audit.NewKeys(home.Key{}), Sealer: definition.NewSealer(home.Key{})}, Settings{})
			schemas := g.toolOf(wire.Tool{Raw: []byte("{}"), OutputSchema: []byte("{}")}, 0)
			synctest.Test(t, func(t *testing.T) {
				g.largeJSON, g.background = fair.NewSemaphore(2, 1), t.Context()
				work := func(caller Caller, json []byte) {
					c.work(&Flight{Call: Call{Caller: caller, ToolCall: wire.ToolCall{Arguments: json}}, guard: g, tool: schemas})
				}
				release := g.throttle(c.queue, busy, large)
				finished := make(chan struct{}, 1)
				go func() { work(busy, large); finished <- struct{}{} }()
				synctest.Wait()
				if len(finished) > 0 {
					t.Error("the caller went over its cap")
				}
				// synctest fails the test if one of these waits.
				work(other, large)
				work(busy, []byte("{}"))
				g.throttle(toolLists, busy, large)()
				release()
				<-finished
			})
		})
	}
}

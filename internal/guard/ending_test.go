package guard

import (
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/turn"
	"github.com/decklog/decklog/internal/wire"
)

func TestLargeResultIsCheckedWithinItsCallersShare(t *testing.T) {
	g := New(Parts{Keys: audit.NewKeys(home.Key{})}, Settings{})
	large := []byte(`{"a":"` + strings.Repeat("a", 1<<20) + `"}`)
	check := func(user string) {
		f := Flight{Call: Call{Caller: Caller{User: user}}, guard: g, tool: g.toolOf(wire.Tool{Raw: []byte("{}"), OutputSchema: []byte("{}")})}
		f.checkResult(large)
	}
	var done func()
	for range turn.Width - 1 {
		done, _ = g.resultChecks.Take(t.Context(), "busy", large)
	}
	check("other")
	checked := make(chan struct{})
	go func() { check("busy"); close(checked) }()
	select {
	case <-checked:
		t.Error("it was checked beyond the share")
	case <-time.After(100 * time.Millisecond):
	}
	done()
	<-checked
}

package guard

import (
	"fmt"
	"testing"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/fair"
)

func TestOneCallersRoundsPushOutNobodyElses(t *testing.T) {
	var r rounds
	key := func(caller string, n int) roundKey {
		return roundKey{fair.Caller{Workspace: "default", ID: caller}, audit.Digest(fmt.Sprint(n))}
	}
	for n := range 100 {
		r.expect(key("other", n), "call")
	}
	for n := range 3 * maxRounds {
		r.expect(key("greedy", n), "call")
	}
	if len(r.waiting) > maxRounds || r.claim(key("greedy", 3*maxRounds-1)) == "" {
		t.Errorf("%d rounds are kept, or the newest is not", len(r.waiting))
	}
	for n := range 100 {
		if r.claim(key("other", n)) == "" {
			t.Fatal("another caller's round was forgotten")
		}
	}
}

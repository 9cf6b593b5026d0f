package fair

import (
	"errors"
	"fmt"
	"testing"
)

// fill has c take one at a time until it is refused.
func fill(p *Pool, c Caller) (held int64) {
	for p.Take(c, 1) == nil {
		held++
	}
	return held
}

func TestLoneCallerHasMostOfAPoolAndEveryoneHasAll(t *testing.T) {
	for _, total := range []int64{1, 2, 4, 64, 256, 4096} {
		if held := fill(NewPool(total, 1), Caller{"w", "key"}); held < total*3/4 || total > 2 && held == total {
			t.Errorf("one key got %d of %d", held, total)
		}
		p := NewPool(total, 1)
		if held := fill(p, Caller{Workspace: "w"}); held != total || !errors.Is(p.Take(Caller{"w", "key"}, 1), ErrFull) {
			t.Errorf("everyone got %d of %d", held, total)
		}
	}
}

func TestGreedyKeysLeaveSomeForTheirWorkspaceAndAnyNumberForAnother(t *testing.T) {
	const little = 16
	p := NewPool(4096, little)
	for i := range 1000 {
		if held := fill(p, Caller{"greedy", fmt.Sprint(i)}); i < 10 && held < little {
			t.Fatalf("key %d of the workspace got %d", i, held)
		}
	}
	if err := p.Take(Caller{"greedy", "late"}, 1); !errors.Is(err, ErrShare) {
		t.Errorf("one more key of the workspace got %v", err)
	}
	if held := fill(p, Caller{"other", "key"}); held < 4096/32 {
		t.Errorf("another workspace got %d", held)
	}
}

func TestPoolKeepsNothingOfWhatWasGivenBack(t *testing.T) {
	p, c := NewPool(64, 1), Caller{"w", "key"}
	p.Give(c, fill(p, c))
	if p.used != 0 || len(p.callers)+len(p.workspaces) != 0 {
		t.Errorf("it still counts %d, %v and %v", p.used, p.callers, p.workspaces)
	}
}

func TestGreediestIsTheLargestHolderWithTwiceAsMuch(t *testing.T) {
	p := NewPool(64, 1)
	for c, n := range map[Caller]int64{{"a", "big"}: 6, {"a", "middling"}: 3, {"a", "small"}: 1, {"b", "big"}: 5} {
		p.Force(c, n)
	}
	for taker, want := range map[Caller]Caller{
		{"a", "small"}: {"a", "big"}, {"a", "middling"}: {}, {"a", "big"}: {}, {"b", "new"}: {"b", "big"}, {"c", "new"}: {"a", "big"},
	} {
		if got, _ := p.Greediest(taker); got != want {
			t.Errorf("%v would take from %v, want %v", taker, got, want)
		}
	}
}

package store

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/store/storetest"
)

func newMark(holder policy.Holder, name, call string, life time.Duration, succeeded bool) []policy.Mark {
	return []policy.Mark{{Name: name, Holder: holder, Call: call, Tool: "fetch", Set: time.Now(), Expires: time.Now().Add(life), Succeeded: succeeded}}
}

func (n *node) wantMarks(holder policy.Holder, want string) {
	n.t.Helper()
	marks, err := n.Marks(n.t.Context(), "w", holder)
	n.check(err)
	got := ""
	for _, m := range marks {
		got += fmt.Sprintf("%s %s %t;", m.Name, m.Call, m.Succeeded)
	}
	if got != want {
		n.t.Errorf("%s has %q, want %q", holder, got, want)
	}
}

func TestMarksKeepTheirFirstCallUntilTheyExpireOrAreCleared(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		set := func(marks []policy.Mark, limits ...policy.Limit) {
			n.admit(admission.Request{Workspace: "w", Marks: marks, Limits: limits})
		}
		set(newMark("caller:a", "m", "1", -time.Second, true))
		n.wantMarks("caller:a", "")
		set(newMark("caller:a", "m", "2", time.Hour, false))
		n.wantMarks("caller:a", "m 2 false;")
		set(newMark("caller:a", "m", "3", time.Hour, true))
		set(newMark("caller:a", "m", "4", time.Hour, false))
		set(newMark("caller:a", "n", "5", time.Hour, false))
		set(newMark("caller:a", "refused", "6", time.Hour, false), budget(2, 1))
		set(newMark("caller:b", "m", "7", time.Hour, false))
		n.wantMarks("caller:a", "m 2 true;n 5 false;")

		_, err := n.ClearMarks(t.Context(), "w", "caller:a", []string{"m"}, "kim")
		n.check(err)
		n.wantMarks("caller:a", "n 5 false;")
		n.wantMarks("caller:b", "m 7 false;")
		n.wantTrail("mark_cleared kim")
	})
}

func TestAMarkKeptInTheHomeRestrictsAndGrantsNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		n := nodeIn(t, location, t.TempDir())
		n.check(n.away().MarkLocally("w", newMark("run:1", "m", "1", time.Hour, true)))
		if err := n.away().MarkLocally("w", newMark("caller:a", "m", "2", time.Hour, false)); !errors.Is(err, errShared) {
			t.Errorf("a node kept a caller's mark to itself: %v", err)
		}
		n.wantMarks("run:1", "m 1 false;")
		n.wantMarks("run:2", "")

		n.check(n.StoreLocalMarks(t.Context()))
		newNode(t, location).wantMarks("run:1", "m 1 false;")

		n.check(n.MarkLocally("w", newMark("run:1", "n", "3", time.Hour, false)))
		_, err := n.ClearMarks(t.Context(), "w", "run:1", nil, "kim")
		n.check(err)
		n.wantMarks("run:1", "")
	})
}

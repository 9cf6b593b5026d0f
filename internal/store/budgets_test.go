package store

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/store/storetest"
)

func budget(amount, most call.Amount) policy.Limit {
	return policy.Limit{ID: "b", Amount: amount, Max: most, Every: time.Hour, Per: policy.PerKey}
}

func TestBudgetAgreesWithAPlainList(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		type spent struct {
			at      time.Duration
			amount  call.Amount
			charges []admission.Charge
		}
		var list []spent
		r, now := rand.New(rand.NewPCG(1, 2)), time.Duration(0)
		held := func(at time.Duration) (sum call.Amount) {
			for _, s := range list {
				if s.at+time.Hour > at {
					sum += s.amount
				}
			}
			return sum
		}
		for range 200 {
			now += time.Duration(r.IntN(3)) * 5 * time.Minute
			if len(list) > 0 && r.IntN(5) == 0 {
				s := &list[max(0, len(list)-1-r.IntN(4))]
				n.committer.Refund("w", s.charges)
				s.amount, s.charges = 0, nil
			}
			amount := call.Amount(r.IntN(40))
			v := n.admit(readRequest("ana", now, budget(amount, 100)))
			if v.OK() != (held(now)+amount <= 100) {
				t.Fatalf("%d on top of %d: got %+v", amount, held(now), v.Over)
			}
			if v.OK() {
				list = append(list, spent{now, amount, v.Charges})
			} else if free := now + v.Over.RetryAfter; v.Over.Left != 100-held(now) || held(free)+amount > 100 || held(free-time.Millisecond)+amount <= 100 {
				t.Fatalf("%d on top of %d: got %+v", amount, held(now), v.Over)
			}
		}
		if v := n.admit(readRequest("bo", now, budget(101, 100))); v.OK() || v.Over.RetryAfter != 0 || v.Over.Left != 100 {
			t.Errorf("more than the whole budget: got %+v", v.Over)
		}
	})
}

func TestTheLargestBudgetDoesNotOverflow(t *testing.T) {
	eachNode(t, func(_ *testing.T, n *node) {
		half := budget(call.MaxAmount/2, call.MaxAmount)
		n.wantRetry(readRequest("ana", 0, half), 0)
		for i := range time.Duration(25) {
			n.wantRetry(readRequest("ana", (i+1)*30*time.Minute, half), 0)
			n.wantRetry(readRequest("ana", (i+1)*30*time.Minute, budget(1, call.MaxAmount)), 30*time.Minute)
		}
	})
}

func TestABudgetHoldsThroughAnOutage(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		n := nodeIn(t, location, t.TempDir())
		n.wantRetry(readRequest("ana", 0, budget(60, 100)), 0)
		if n.dialect == postgres {
			if _, err := n.CountLocally(t.Context(), "w", "ana", limitEpoch, []policy.Limit{budget(1, 100)}); !errors.Is(err, errShared) {
				t.Errorf("a node spent alone: %v", err)
			}
			return
		}
		if v := n.countLocally(n.Store, readRequest("ana", 0, budget(41, 100))); v.OK() || v.Over.Left != 40 || v.Over.RetryAfter != time.Hour {
			t.Errorf("got %+v", v.Over)
		}
		if v := n.countLocally(n.Store, readRequest("ana", 0, budget(39, 100))); !v.OK() {
			t.Errorf("got %+v", v.Over)
		}
		n.wantRetry(readRequest("ana", time.Minute, budget(2, 100)), 59*time.Minute)
		n.wantRetry(readRequest("ana", time.Minute, budget(1, 100)), 0)
	})
}

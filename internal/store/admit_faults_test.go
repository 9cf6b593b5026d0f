package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
)

// commitFaults counts a database's writes, and can fail the next one's commit.
type commitFaults struct {
	database
	writes atomic.Int64
	next   atomic.Pointer[commitFault]
}

type commitFault struct {
	saved  bool
	struck chan struct{}
}

var errCommitFault = errors.New("no reply to COMMIT")

func (f *commitFaults) failNext(saved bool) (struck <-chan struct{}) {
	fault := &commitFault{saved, make(chan struct{})}
	f.next.Store(fault)
	return fault.struck
}

func (f *commitFaults) write(ctx context.Context, d durability, do func(querier) error) error {
	f.writes.Add(1)
	fault := f.next.Swap(nil)
	if fault == nil {
		return f.database.write(ctx, d, do)
	}
	defer close(fault.struck)
	err := f.database.write(ctx, d, func(q querier) error {
		if err := do(q); err != nil || fault.saved {
			return err
		}
		return errCommitFault
	})
	return errors.Join(err, errCommitFault)
}

// bothWays runs test with a commit that is lost, and with one that is saved but
// reported failed.
func bothWays(t *testing.T, test func(t *testing.T, n *node, saved bool)) {
	t.Run("lost", func(t *testing.T) { eachNode(t, func(t *testing.T, n *node) { test(t, n, false) }) })
	t.Run("saved", func(t *testing.T) { eachNode(t, func(t *testing.T, n *node) { test(t, n, true) }) })
}

func TestFailedIntentRunsNothingAndMisleadsNobody(t *testing.T) {
	bothWays(t, func(t *testing.T, n *node, saved bool) {
		a, limit := n.approved(proposal(`{}`)), keyLimit("l", 1, time.Hour)
		n.faults.failNext(saved)
		if _, err := n.committer.Submit(spendRequest(a.ID, limit)).Wait(); err == nil {
			t.Fatal("the call may run")
		}
		// The approval and the count went with the intent, whichever way that was.
		if v := n.admit(spendRequest(a.ID)); v.NotApproved != saved {
			t.Errorf("the retry got %+v", v)
		}
		if over, err := n.PeekLimits(t.Context(), "w", "ana", time.Now(), changeRequest(limit).Limits); err != nil || (over != nil) != saved {
			t.Errorf("the limit gives %+v, %v", over, err)
		}
		n.committer.Close()
		want := []string{"approval_opened ana", "approved bo", "intent"}
		if saved {
			want = append(want, "outcome not_run")
		}
		n.wantTrail(want...)
	})
}

func TestRetriedOutcomeIsEnteredOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, n *node, saved bool) {
		r := changeRequest()
		n.admit(r)
		struck := n.faults.failNext(saved)
		n.committer.Note("w", outcomeOf(r))
		<-struck
		n.committer.Close()
		n.wantTrail("intent", "outcome succeeded")
		if log := n.log.String(); strings.Contains(log, "gave up") {
			t.Errorf("the note is reported as lost: %s", log)
		}
	})
}

func TestEachControlWriteCanBeRepeatedAfterAFault(t *testing.T) {
	bothWays(t, func(t *testing.T, n *node, saved bool) {
		ctx := t.Context()
		var a approval.Approval
		propose := func() (err error) { a, err = n.desk.Propose(ctx, proposal(`{}`)); return err }
		decide := func(approve bool) func() error {
			return func() error {
				_, err := n.desk.Decide(ctx, "w", a.ID, approval.Decision{Approve: approve, By: "bo"})
				if saved && errors.Is(err, approval.ErrDecided) {
					return nil
				}
				return err
			}
		}
		see := func(d admission.Definition) func() error {
			return func() error { _, err := n.SeeTools(ctx, "w", "shop", []admission.Definition{d}); return err }
		}
		var trail []string
		for _, step := range []struct {
			entry string
			write func() error
		}{
			{"paused bo", func() error { _, _, err := n.Pause(ctx, "w", "", "bo"); return err }},
			{"resumed bo", func() error { _, _, err := n.Resume(ctx, "w", "", "bo"); return err }},
			{"tool_pinned", see(admission.Definition{Name: "t", Hash: "1"})},
			{"tool_changed", see(admission.Definition{Name: "t", Hash: "2"})},
			{"tool_pinned bo", func() error { _, err := n.PinTools(ctx, "w", "", nil, "bo"); return err }},
			{"approval_opened ana", propose},
			{"approved bo", decide(true)},
			{"denied bo", decide(false)},
			{"approval_opened ana", func() error { _, err := n.desk.Propose(ctx, proposal(`{"n":2}`)); return err }},
			{"expired", func() error { return n.SweepApprovals(ctx, time.Now().Add(2*time.Hour)) }},
		} {
			n.faults.failNext(saved)
			if err := step.write(); !errors.Is(err, errCommitFault) {
				t.Fatalf("%s: got %v", step.entry, err)
			}
			if !saved {
				n.wantTrail(trail...)
			}
			n.check(step.write())
			trail = append(trail, step.entry)
			n.wantTrail(trail...)
		}
	})
}

package stdio_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const (
	briefWait = "rules:\n  - {tool: delete, approval: {wait: 1ms, auto: args.id < 0}}\n"
	longWait  = "rules:\n  - {tool: delete, approval: true}\n"
)

// pending makes a call that is held, and returns its approval's id.
func (w *wiring) pending(arguments string) string {
	w.t.Helper()
	answer := w.refuses(1, "delete", arguments, "approval_pending")
	return wire.String(wire.Get([]byte(answer), "result", "_meta", "decklog/call", "approval_id"))
}

// held sends a call, and returns its approval's id while the call waits.
func (w *wiring) held(id int) string {
	w.t.Helper()
	w.client.send(toolCall(id, "delete", "{}"))
	return w.awaited()
}

func (w *wiring) awaited() (approvalID string) {
	w.t.Helper()
	testenv.Eventually(w.t, "the call is held", func() bool {
		open, err := w.engine.Guard.Approvals.List(w.t.Context(), approval.Filter{Workspace: "default"})
		must(w.t, err)
		if len(open) > 0 && open[0].State == approval.Pending {
			approvalID = open[0].ID
		}
		return approvalID != ""
	})
	return approvalID
}

func (w *wiring) decide(id string, approve bool) {
	w.t.Helper()
	_, err := w.engine.Guard.Approvals.Decide(w.t.Context(), "default", id, approval.Decision{Approve: approve, By: "operator", Reason: "Checked."})
	must(w.t, err)
}

func TestAnApprovalIsBoundToTheExactCall(t *testing.T) {
	s := setup{home: home.Home{Dir: t.TempDir()}, config: briefWait, origin: "shop --live"}
	w := connect(t, s)
	const exact = `{"id":9007199254741235,"confirm":true}`
	id := w.pending(exact)
	if again := w.pending(`{ "confirm":true, "id":9007199254741235 }`); again != id {
		t.Errorf("an identical retry got approval %s, not %s", again, id)
	}
	w.decide(id, true)
	w.pending(`{"id":9007199254741236,"confirm":true}`)
	w.offer(strings.Replace(deleteTool, "{", `{"description":"now other",`, 1))
	w.passes(w.server, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	w.pending(exact)
	w.stop()

	namesake := connect(t, setup{home: s.home, config: briefWait, origin: "shop --test"})
	namesake.pending(exact)
	namesake.stop()

	w = connect(t, s)
	w.runs(2, "delete", exact)
	if next := w.pending(exact); next == id {
		t.Error("a spent approval was found again")
	}
	rows := w.rows()
	ran := rows[len(rows)-2]
	if intent := w.expectTrail(ran, "intent", "outcome succeeded")[0]; intent.Approval != id ||
		!slices.Contains(ran.Records, "approval:"+id) || !slices.Contains(rows[0].Records, "approval:"+id) {
		t.Errorf("the intent names approval %q and the row has %q", intent.Approval, ran.Records)
	}
}

func TestAnAutoRuleApprovesAndIsNamed(t *testing.T) {
	w := connect(t, setup{config: briefWait})
	w.runs(1, "delete", `{"id":-1}`)
	w.pending(`{}`) // the condition cannot be evaluated
	if entries := w.expectTrail(w.rows()[0], "approved", "intent", "outcome succeeded"); !strings.HasSuffix(entries[0].Rule, "decklog.yaml:2") {
		t.Errorf("approved by %q", entries[0].Rule)
	}
}

func TestAHeldCall(t *testing.T) {
	t.Run("runs once approved, and holds up no other", func(t *testing.T) {
		w := connect(t, setup{config: longWait})
		id := w.held(1)
		w.runs(2, "get", "{}")
		w.decide(id, true)
		w.server.expect(toolCall(1, "delete", "{}"))
	})
	t.Run("shares its approval with no twin", func(t *testing.T) {
		w := connect(t, setup{config: longWait})
		w.client.send(toolCall(2, "delete", "{}"))
		w.decide(w.held(1), true)
		w.server.expect(`"delete"`)
		w.held(3) // only a new approval is pending
		w.quiet()
	})
	t.Run("hears why it was denied", func(t *testing.T) {
		w := connect(t, setup{config: longWait})
		w.decide(w.held(1), false)
		w.client.expect("approval_denied", "Checked.")
		w.refuses(2, "delete", "{}", "approval_denied")
		w.quiet()
	})
	t.Run("does not run after a cancellation", func(t *testing.T) {
		w := connect(t, setup{config: longWait})
		id := w.held(1)
		w.client.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
		w.quiet()
		w.decide(id, true)
		w.quiet()
		w.expectRows("delete cancelled")
	})
	t.Run("does not run after a pause, and keeps its approval", func(t *testing.T) {
		w := connect(t, setup{config: longWait})
		id := w.held(1)
		setPaused(t, w, true)
		w.decide(id, true)
		w.client.expect(`"error":"paused"`)
		setPaused(t, w, false)
		w.runs(2, "delete", "{}")
	})
	for before, after := range map[string]string{"true": "{count: 2}", "{ask: client}": "true"} {
		t.Run("asks again once "+before+" has become "+after, func(t *testing.T) {
			w := connect(t, setup{config: strings.Replace(longWait, "true", before, 1)})
			lax := w.held(1)
			w.configure(strings.Replace(longWait, "true", after, 1))
			testenv.Eventually(t, "the file applies", func() bool { return strings.Contains(w.stderr.String(), "in force") })
			w.decide(lax, true)
			w.decide(w.awaited(), false)
			w.client.expect("approval_denied")
			w.refuses(2, "delete", "{}", "approval_denied")
			w.quiet()
		})
	}
	t.Run("does not run after a rule denies it", func(t *testing.T) {
		w := connect(t, setup{config: longWait})
		id := w.held(1)
		w.configure(longWait + "  - {tool: delete, deny: Not any more.}\n")
		testenv.Eventually(t, "the file applies", func() bool { return strings.Contains(w.stderr.String(), "in force") })
		w.decide(id, true)
		w.client.expect(`"error":"denied"`)
	})
}

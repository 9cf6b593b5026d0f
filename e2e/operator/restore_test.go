//go:build unix

package operator

import (
	"os"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
)

func TestARestoredBackupRevivesNoSpentApproval(t *testing.T) {
	t.Parallel()
	for _, intoNewHome := range []bool{false, true} {
		s := newSite(t, "rules: [{tool: change, approval: {wait: 0s}}]")
		const refund = `{"mark":"refund"}`
		w := s.wrap()
		w.Call("change", refund)
		w.Close()
		if said := string(s.Home.Run("audit", "verify")); !strings.Contains(said, "The checkpoint confirms the chain") {
			t.Errorf("the wrapper signed nothing at its exit: %s", said)
		}
		s.Home.Run("approvals", "approve", rig.Lines[struct{ ID string }](t, s.Home.Run("approvals", "list", "--json"))[0].ID, "--yes")
		s.backUp()
		w = s.wrap()
		if a := w.Call("change", refund); !a.OK() {
			t.Fatalf("the approved call: %+v", a)
		}
		w.Kill() // before any checkpoint covers the call
		w.Wait()

		s.deleteLog()
		s.copyBackup(s.Path("decklog.db"))
		if intoNewHome {
			ok(t, os.RemoveAll(s.Path("checkpoints")))
		}
		w = s.wrap()
		again := w.Call("change", refund)
		w.Close()
		changes, err := os.ReadFile(s.aside("changes"))
		if again.Code() != "approval_pending" || strings.Count(string(changes), "refund") != 1 {
			t.Errorf("the second call got %+v, and the server noted %q: %v", again, changes, err)
		}
		if !intoNewHome {
			if said := w.Stderr.String(); strings.Count(said, "the audit trail is broken") != 1 {
				t.Errorf("the wrapper said: %s", said)
			}
			s.fails("audit", "verify")
			s.follow(s.fails("audit", "checkpoint"))
		}
		s.Trail()
	}
}

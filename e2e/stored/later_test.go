package stored

import (
	"bytes"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

// laterListings are those that the first stored home lacks.
var laterListings = map[string][]string{
	"runs.jsonl":   {"runs", "--json", "--project", project},
	"marks.jsonl":  {"marks", "list", "--json"},
	"people.jsonl": {"people", "list", "--json"},
}

const (
	project = "/srv/shop"
	parcel  = `{"order_id":7,"email":"courier@example.com"}` // sealed whole, and masked in its row
)

// checkLater uses what homes have held since the first, before anything is added to this one.
func (s stored) checkLater() {
	for file, command := range laterListings {
		s.wantLines(file, s.Home.Run(command...), s.read(file))
	}
	ship := rig.Lines[rig.Row](s, s.Home.Run("export", "--tool", "ship"))[0].ID
	s.says(true, []string{"show", ship, "--reveal"}, "courier@example.com")
	s.says(true, []string{"audit", "verify", "--checkpoint", filepath.Join(s.original, "former-checkpoint.txt")})

	after := s.Command("hook", "claude-code")
	after.Stdin = hookEvent("PostToolUse")
	accesstest.Must(after.Output())(s)
	rows := rig.Lines[rig.Row](s, s.Home.Run("export", "--grep", "touch stamp"))
	if len(rows) != 1 || !bytes.Contains(s.read("audit.jsonl"), []byte(rows[0].ID)) {
		s.Errorf("the call that a hook left open ends as %+v", rows)
	}

	restored := stored{s.T, rig.NewHome(s.T, ""), s.original}
	equip(s.T, restored.Home)
	restored.Home.Run("restore", filepath.Join(s.original, "backup"))
	s.wantLines("the backup's rows", restored.Home.Run("export"), s.read("rows.jsonl"))
}

// checkWorld needs the grant for every call to notes.
func (s stored) checkWorld(w *world, g *gateway) {
	w.changed.Store(true)
	notes := g.to("notes")
	if said := notes.post(`{"jsonrpc":"2.0","id":"t","method":"tasks/get","params":{"taskId":"t1"}}`); !bytes.Contains(said, []byte("working")) {
		s.Errorf("the task is not its owner's: %s", said)
	}
	notes.expect("denied", "quote", `{}`) // for its mark
	notes.expect("tool_changed", "memo", `{}`)
	s.says(true, []string{"tools", "list"}, firstMemo)

	id := s.approvalOf("pay")
	if status := w.approve(g, "intruder", id); status == http.StatusOK {
		s.Error("a blocked person has voted")
	}
	notes.expect("approval_pending", "pay", `{}`)
	w.approve(g, "treasurer", id) // the second vote
	notes.expect("", "pay", `{}`)

	shippedBefore := rig.Lines[rig.Row](s, s.Home.Run("export", "--tool", "find"))[0].ID
	testenv.Eventually(s, "the sink has the journal's rows", func() bool {
		return strings.Contains(w.shipped.String(), rig.Lines[rig.Row](s, s.read("home/journals/*.jsonl"))[0].ID)
	})
	if strings.Contains(w.shipped.String(), shippedBefore) {
		s.Error("the sink has started again")
	}
}

func (s stored) approvalOf(tool string) string {
	type approval struct{ ID, Tool string }
	all := rig.Lines[approval](s, s.Home.Run("approvals", "list", "--json"))
	return all[slices.IndexFunc(all, func(a approval) bool { return a.Tool == tool })].ID
}

package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
)

// keeping gives a node a home of its own, and the key.
func (n *node) keeping(key home.Key) *node {
	n.RequireKey(key, home.Hints{}, func(error) {})
	n.KeepCheckpointsIn(home.Home{Dir: n.t.TempDir()}, func(string, string) {})
	return n
}

func (n *node) execAll(statements ...string) {
	n.t.Helper()
	for _, statement := range statements {
		n.check(n.exec(n.t.Context(), unsynced, statement))
	}
}

var restoredTables = []string{"audit_entries", "audit_heads", "audit_anchors", "audit_checkpoints", "approvals"}

// backUp returns what puts the trail and the approvals back as they are now.
// On SQLite that halts a live process, so e2e/operator covers it.
func (n *node) backUp(name string) (restore func()) {
	n.execAll(`DROP TRIGGER IF EXISTS audit_entries_append_only ON audit_entries`)
	for _, table := range restoredTables {
		n.execAll(`CREATE TABLE ` + name + table + ` AS SELECT * FROM ` + table)
	}
	return func() {
		for _, table := range restoredTables {
			n.execAll(`DELETE FROM `+table, `INSERT INTO `+table+` SELECT * FROM `+name+table)
		}
	}
}

func (n *node) grow(entries int) {
	events := make([]audit.Event, entries)
	for i := range events {
		events[i].Kind = audit.Paused
	}
	n.check(storetest.Append(n.t.Context(), n, "w", events...))
}

func (n *node) wantBreak(want string) {
	n.t.Helper()
	problem, err := n.CheckChain(n.t.Context(), "w")
	n.check(err)
	signing := n.Sign(n.t.Context(), "w")
	_, refused := errors.AsType[*audit.Fault](signing)
	report, err := n.VerifyChain(n.t.Context(), audit.Trail{Store: n, Workspace: "w"}, nil)
	n.check(err)
	if broken := want != ""; !strings.Contains(problem, want) || (problem != "") != broken || refused != broken || report.OK == broken {
		n.t.Fatalf("the break is %q, want %q; signing gave %v, and verifying %+v", problem, want, signing, report)
	}
}

func (n *node) acknowledge() {
	n.t.Helper()
	_, _, err := n.Acknowledge(n.t.Context(), audit.Trail{Store: n, Workspace: "w"}, "ops", "restored")
	n.check(err)
}

func twoHomes(t testing.TB, location string) (a, b *node) {
	key, err := home.Home{Dir: t.TempDir()}.Key("")
	if err != nil {
		t.Fatal(err)
	}
	return newNode(t, location).keeping(key), newNode(t, location).keeping(key)
}

func TestABreakHoldsOnEveryNodeUntilOneAcknowledgesIt(t *testing.T) {
	a, b := twoHomes(t, storetest.Postgres(t))
	a.grow(13)
	a.wantBreak("")
	restore := a.backUp("first_")
	a.grow(80)
	a.wantBreak("")
	b.wantBreak("")

	restore()
	a.grow(90) // past its former end
	a.wantBreak("entry 93 is not the one")
	b.wantBreak("entry 93 is not the one")
	a.execAll(`UPDATE audit_anchors SET problem = '', anchor = replace(anchor, '"epoch":0', '"epoch":9')`)
	a.wantBreak("entry 93 is not the one") // only a holder of the key can acknowledge
	a.acknowledge()
	b.wantBreak("")
	a.wantBreak("")

	again := a.backUp("second_")
	b.grow(1)
	b.wantBreak("")
	again()
	b.wantBreak("entry 105 is missing") // the earlier acknowledgement excuses nothing
	a.wantBreak("entry 105 is missing")
}

func TestAcknowledgingGoesOnFromTheLastEntryThatIsThere(t *testing.T) {
	n, _ := twoHomes(t, storetest.Postgres(t))
	n.grow(9)
	n.execAll(`DROP TRIGGER audit_entries_append_only ON audit_entries`)
	for _, damage := range []string{
		`DELETE FROM audit_entries WHERE idx > 5`,
		`UPDATE audit_heads SET size = 2`,
		`UPDATE audit_heads SET hash = substr(hash, 2)`,
		`DELETE FROM audit_heads`,
		`DELETE FROM audit_entries`,
	} {
		n.execAll(damage)
		if report, err := n.VerifyChain(t.Context(), audit.Trail{Store: n, Workspace: "w"}, nil); err != nil || report.OK {
			t.Fatalf("after %s: %+v, %v", damage, report, err)
		}
		n.acknowledge()
		n.grow(1)
		n.wantBreak("")
	}
}

func TestARestoreRevivesNoDeniedApproval(t *testing.T) {
	a, _ := twoHomes(t, storetest.Postgres(t))
	for _, backup := range []string{"first_", "second_"} { // the second time, the first break still stands
		approved := a.approved(proposal(`{}`))
		restore := a.backUp(backup)
		_, err := a.decide(approved.ID, false)
		a.check(err)
		restore() // with nothing signed
		if next := a.propose(proposal(`{}`)); next.ID == approved.ID || next.State != approval.Pending {
			t.Fatalf("the call got %+v", next)
		}
		old, err := a.Approval(t.Context(), "w", approved.ID)
		if err != nil || old.State != approval.Expired || !strings.HasPrefix(old.Reason, "voided") {
			t.Fatalf("the old approval is %+v, %v", old, err)
		}
	}
}

type countedEntries struct {
	audit.Store
	read int
}

func (c *countedEntries) Entries(ctx context.Context, workspace string, q audit.Query) iter.Seq2[audit.Record, error] {
	return func(yield func(audit.Record, error) bool) {
		c.Store.Entries(ctx, workspace, q)(func(r audit.Record, err error) bool { c.read++; return yield(r, err) })
	}
}

func TestSigningReadsOnlyTheNewEntries(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		a, b := twoHomes(t, location)
		ctx := t.Context()
		for range 3 {
			a.grow(37)
			a.check(a.Sign(ctx, "w"))
			a.check(b.Sign(ctx, "w")) // which adds none
		}
		a.grow(5)
		st, err := b.inspect(ctx, "w", "", 0)
		b.check(err)
		counted := &countedEntries{Store: b}
		next, err := audit.Trail{Store: counted, Workspace: "w"}.Extend(ctx, st.newest, b.key.Key, 0)
		b.check(err)
		whole, err := audit.Trail{Store: b, Workspace: "w"}.Checkpoint(ctx, b.key.Key)
		if err != nil || counted.read != 5 || next.Note != string(whole) {
			t.Errorf("read %d entries for\n%s\nwant\n%s%v", counted.read, next.Note, whole, err)
		}
		after, err := b.Checkpoints(ctx, "w", 1, 10)
		if err != nil || len(after) != 2 || after[0].Size != 74 || after[1].Seq != 3 {
			t.Errorf("after the first come %+v, %v", after, err)
		}
	})
}

// BenchmarkAnchors shows that neither cost grows with the trail. Noting the head is what a hook or an approved call pays.
func BenchmarkAnchors(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		n, _ := twoHomes(b, storetest.SQLite(b))
		n.grow(size)
		n.check(n.Sign(b.Context(), "w"))
		for name, step := range map[string]func(){"sign": func() { n.check(n.Sign(b.Context(), "w")) }, "note": func() { n.noteHeads("w") }} {
			b.Run(fmt.Sprintf("%s 10 after %d", name, size), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					n.grow(10)
					b.StartTimer()
					step()
				}
			})
		}
	}
}

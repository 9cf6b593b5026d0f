package store

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/store/storetest"
)

// appendIntents adds the intents of the calls c1 to cN.
func appendIntents(t *testing.T, s *Store, workspace string, n int) {
	t.Helper()
	events := make([]audit.Event, n)
	for i := range events {
		events[i] = audit.Event{Kind: audit.Intent, Call: "c" + strconv.Itoa(i+1), Actor: "opé"}
	}
	if err := storetest.Append(t.Context(), s, workspace, events...); err != nil {
		t.Fatal(err)
	}
}

func verifyChain(t testing.TB, s *Store, workspace string) audit.Report {
	t.Helper()
	report, err := audit.Trail{Store: s, Workspace: workspace}.Verify(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantWholeChain(t testing.TB, s *Store, workspace string, entries int) {
	t.Helper()
	if r := verifyChain(t, s, workspace); !r.OK || r.Entries != int64(entries) {
		t.Errorf("%s has %d entries and the fault %v; want %d and none", workspace, r.Entries, r.Fault, entries)
	}
}

func runSQL(t *testing.T, s *Store, statement string) error {
	return s.write(t.Context(), unsynced, func(tx *tx) error {
		_, err := tx.ExecContext(t.Context(), statement)
		return err
	})
}

func TestAuditQueries(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		const n = 2*entriesPerRead + 3
		s := open(t, location)
		appendIntents(t, s, "a", n)
		appendIntents(t, s, "b", 2)
		appendIntents(t, s, "a", 2)
		wantWholeChain(t, s, "a", n+2)
		wantWholeChain(t, s, "b", 2)
		wantWholeChain(t, s, "unused", 0)

		type span struct{ count, first, last int64 }
		for q, want := range map[audit.Query]span{
			{}:                                     {n + 2, 1, n + 2},
			{NewestFirst: true}:                    {n + 2, n + 2, 1},
			{Limit: entriesPerRead + 1}:            {entriesPerRead + 1, 1, entriesPerRead + 1},
			{From: 7, Limit: 2}:                    {2, 7, 8},
			{From: 7, NewestFirst: true, Limit: 2}: {2, 7, 6},
			{Call: "c2", NewestFirst: true}:        {2, n + 2, 2},
			{Call: "none"}:                         {},
		} {
			var got span
			for r, err := range s.Entries(t.Context(), "a", q) {
				if err != nil {
					t.Fatal(err)
				}
				got.count++
				if got.count == 1 {
					got.first = r.Index
				}
				got.last = r.Index
			}
			if got != want {
				t.Errorf("%+v gave %+v, want %+v", q, got, want)
			}
		}
		if entries, err := s.EntriesOfCall(t.Context(), "b", "c2"); err != nil || len(entries) != 1 || entries[0].Actor != "opé" {
			t.Errorf("the entries of one call: %+v, %v", entries, err)
		}
	})
}

func TestAuditEntriesAreAppendOnly(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		appendIntents(t, s, "a", 3)
		for _, statement := range []string{
			`UPDATE audit_entries SET topic = '' WHERE idx = 2`,
			`DELETE FROM audit_entries WHERE idx = 3`,
			s.dialect.pick(`DELETE FROM audit_entries`, `TRUNCATE audit_entries`),
		} {
			if err := runSQL(t, s, statement); err == nil || !strings.Contains(err.Error(), "append-only") {
				t.Errorf("%s: %v", statement, err)
			}
		}
		wantWholeChain(t, s, "a", 3)
	})
}

func TestChangesToAuditTablesAreCaught(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		err := runSQL(t, s, s.dialect.pick(
			`DROP TRIGGER audit_entries_no_update; DROP TRIGGER audit_entries_no_delete`,
			`DROP TRIGGER audit_entries_append_only ON audit_entries`))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			name, statement string // WS stands for the workspace's condition
			index           int64
		}{
			{"edit", `UPDATE audit_entries SET entry = replace(entry, 'opé', 'eve') WHERE WS AND idx = 2`, 2},
			{"edit the last", `UPDATE audit_entries SET entry = replace(entry, 'opé', 'eve') WHERE WS AND idx = 5`, 5},
			{"delete", `DELETE FROM audit_entries WHERE WS AND idx = 3`, 3},
			{"truncate", `DELETE FROM audit_entries WHERE WS AND idx > 3`, 4},
			{"reorder", `UPDATE audit_entries SET idx = 9 WHERE WS AND idx = 2`, 2},
			{"renumber", `UPDATE audit_entries SET idx = 9 WHERE WS AND idx = 5`, 5},
			{"hide from its call", `UPDATE audit_entries SET topic = 'c1' WHERE WS AND idx = 4`, 4},
			{"insert before the first", `INSERT INTO audit_entries SELECT workspace, -1, topic, entry FROM audit_entries WHERE WS AND idx = 1`, 1},
			{"change the head", `UPDATE audit_heads SET hash = substr(hash, 2) WHERE WS`, 5},
			{"drop the head", `DELETE FROM audit_heads WHERE WS`, 1},
		} {
			appendIntents(t, s, c.name, 5)
			if err := runSQL(t, s, strings.Replace(c.statement, "WS", "workspace = '"+c.name+"'", 1)); err != nil {
				t.Fatal(err)
			}
			if r := verifyChain(t, s, c.name); r.OK || r.Fault.Index != c.index {
				t.Errorf("%s: the fault is %#v, want one at %d", c.name, r.Fault, c.index)
			}
		}
		s = open(t, location) // one that saw the trail shrink takes no more
		appendIntents(t, s, "truncate", 3)
		if verifyChain(t, s, "truncate").OK {
			t.Error("later appends hid a deleted tail")
		}
	})
}

func TestAbandonedAppendLeavesNoGap(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := open(t, location)
		appendIntents(t, s, "a", 1)
		err := s.write(t.Context(), synced, func(tx *tx) error {
			if err := appendEvents(t.Context(), tx, "a", audit.Event{Kind: audit.Paused}); err != nil {
				t.Error(err)
			}
			return io.ErrClosedPipe
		})
		if err == nil {
			t.Error("the write succeeded")
		}
		appendIntents(t, s, "a", 1)
		wantWholeChain(t, s, "a", 2)
	})
}

func TestPolicyIsNotedOncePerChange(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		stores := []*Store{open(t, location), open(t, location), open(t, location), open(t, location)}
		for _, step := range []struct {
			subject string
			policy  audit.Digest
			entries int
		}{{"shop", "a", 1}, {"shop", "a", 1}, {"", "a", 2}, {"shop", "b", 3}, {"", "a", 3}, {"shop", "a", 4}} {
			var wg sync.WaitGroup
			for _, s := range stores {
				wg.Go(func() {
					if err := s.NotePolicy(t.Context(), "a", audit.Event{Subject: step.subject, Policy: step.policy}, ""); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			wantWholeChain(t, stores[0], "a", step.entries)
		}
	})
}

func TestEightProcessesAppendWithNoForkOrGap(t *testing.T) {
	const processes, calls = 8, 15
	if location := os.Getenv("DECKLOG_TEST_APPEND_TO"); location != "" {
		appendAsChild(t, location, calls)
		return
	}
	self, name := os.Args[0], t.Name()
	storetest.Each(t, func(t *testing.T, location string) {
		gate, release, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer gate.Close()
		defer release.Close()
		var wg sync.WaitGroup
		for range processes {
			child := exec.CommandContext(t.Context(), self, "-test.run=^"+name+"$")
			child.Env = append(os.Environ(), "DECKLOG_TEST_APPEND_TO="+location)
			child.Stdin, child.Stderr = gate, os.Stderr
			stdout, _ := child.StdoutPipe()
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			output := bufio.NewReader(stdout)
			_, _ = output.ReadString('\n') // it is ready, or Wait will say why not
			wg.Go(func() {
				text, _ := io.ReadAll(output)
				if err := child.Wait(); err != nil {
					t.Errorf("%v\n%s", err, text)
				}
			})
		}
		release.Close()

		s := open(t, location)
		done := make(chan struct{})
		go func() { wg.Wait(); close(done) }()
		for running := true; running; {
			select {
			case <-done:
				running = false
			default:
			}
			if r := verifyChain(t, s, "a"); !r.OK {
				t.Errorf("while others append: %v", r.Fault)
			}
		}
		wantWholeChain(t, s, "a", 2*processes*calls)

		var ids []string
		for r := range s.Entries(t.Context(), "a", audit.Query{}) {
			ids = append(ids, r.Topic)
		}
		slices.Sort(ids)
		if got := len(slices.Compact(ids)); got != processes*calls {
			t.Errorf("the chain has %d different calls, want %d", got, processes*calls)
		}
	})
}

// appendAsChild waits for its input to close, so that all children start at once.
func appendAsChild(t *testing.T, location string, calls int) {
	s := open(t, location)
	fmt.Println("ready")
	_, _ = io.ReadAll(os.Stdin)
	for i := range calls {
		for _, kind := range []audit.Kind{audit.Intent, audit.Result} {
			if err := storetest.Append(t.Context(), s, "a", audit.Event{Kind: kind, Call: fmt.Sprint(os.Getpid(), "-", i)}); err != nil {
				t.Fatal(err)
			}
		}
	}
}

package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// node is what one process has: a store, a committer and a desk. It works in the
// workspace "w".
type node struct {
	*Store
	t         testing.TB
	committer *admission.Committer
	desk      *approval.Desk
	faults    *commitFaults
	log       *testenv.Buffer // the committer's
}

// newNode gives every node the same key, the empty one.
func newNode(t testing.TB, location string) *node {
	t.Helper()
	s := open(t, location)
	if err := s.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	faults := &commitFaults{database: s.db}
	s.db = faults
	log := new(testenv.Buffer)
	n := &node{s, t, admission.New(s, slog.New(slog.NewTextHandler(log, nil))), approval.NewDesk(s, home.Key{}), faults, log}
	t.Cleanup(n.committer.Close)
	return n
}

func eachNode(t *testing.T, test func(*testing.T, *node)) {
	storetest.Each(t, func(t *testing.T, location string) { test(t, newNode(t, location)) })
}

func (n *node) check(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) admit(r admission.Request) admission.Verdict {
	n.t.Helper()
	v, err := n.committer.Submit(r).Wait()
	n.check(err)
	return v
}

// wantTrail compares the trail, each entry as the words of its kind, outcome
// and actor, and verifies the chain.
func (n *node) wantTrail(want ...string) {
	n.t.Helper()
	var got []string
	for r, err := range n.Entries(n.t.Context(), "w", audit.Query{}) {
		n.check(err)
		e, err := r.Entry()
		n.check(err)
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Outcome, " ", e.Actor)), " "))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the trail is %q, want %q", got, want)
	}
	wantWholeChain(n.t, n.Store, "w", len(want))
}

func (n *node) count(from string) (rows int) {
	n.t.Helper()
	n.check(n.read(n.t.Context(), func(t *tx) error {
		return t.QueryRowContext(n.t.Context(), `SELECT count(*) FROM `+from).Scan(&rows)
	}))
	return rows
}

func changeRequest(limits ...policy.Limit) admission.Request {
	return admission.Request{
		Workspace: "w", Server: "shop", Key: "ana", Change: true, Limits: limits,
		Events: []audit.Event{{Kind: audit.Intent, Call: call.NewID(time.Now()), Server: "shop", Tool: "refund"}},
	}
}

func spendRequest(id string, limits ...policy.Limit) admission.Request {
	r := changeRequest(limits...)
	r.Spend = id
	return r
}

func outcomeOf(r admission.Request) audit.Event {
	return audit.Event{Kind: audit.Result, Call: r.Events[0].Call, Outcome: audit.Succeeded}
}

func TestRefusalUsesUpNothing(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		one, two := keyLimit("one", 1, time.Hour), keyLimit("two", 2, time.Hour)
		approved := n.approved(proposal(`{}`))
		_, _, err := n.Pause(t.Context(), "w", "mail", "bo")
		n.check(err)
		onPaused := spendRequest(approved.ID, one, two)
		onPaused.Server = "mail"

		verdicts, err := n.Admit(t.Context(), admission.Batch{Workspace: "w", Requests: []admission.Request{
			onPaused,
			spendRequest("no such id", one, two),
			changeRequest(one, two),
			spendRequest(approved.ID, two, one),
			spendRequest(approved.ID, two),
			spendRequest(approved.ID),
		}})
		n.check(err)
		if v := verdicts; !v[0].Paused || !v[1].NotApproved || !v[2].OK() || v[3].Over == nil || !v[4].OK() || !v[5].NotApproved {
			t.Errorf("got %+v", v)
		}
		n.wantTrail("approval_opened ana", "approved bo", "paused bo", "intent", "intent")
	})
}

func TestFaultOfOneRequestSparesItsBatch(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		n.check(runSQL(t, n.Store, `CREATE UNIQUE INDEX fault ON audit_entries (workspace) WHERE topic = 'twice'`))
		bad := changeRequest(keyLimit("l", 20, time.Hour))
		bad.Events = []audit.Event{{Kind: audit.Intent, Call: "twice"}, {Kind: audit.Intent, Call: "twice"}}
		var receipts []*admission.Receipt
		for i := range 21 {
			r := changeRequest(bad.Limits...)
			if i == 10 {
				r = bad
			}
			receipts = append(receipts, n.committer.Submit(r))
		}
		for i, r := range receipts {
			if v, err := r.Wait(); (err == nil && v.OK()) != (i != 10) {
				t.Errorf("request %d: got %+v, %v", i, v, err)
			}
		}
		n.wantTrail(slices.Repeat([]string{"intent"}, 20)...)
	})
}

func TestLockedStoreSavesNothingAndSaysSo(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		holder, n := newNode(t, location), newNode(t, location)
		n.check(holder.control(t.Context(), "w", synced, func(*tx) error {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if _, err := n.Admit(ctx, admission.Batch{Workspace: "w", Requests: []admission.Request{changeRequest()}}); !errors.Is(err, admission.ErrUnreached) {
				t.Errorf("got %v", err)
			}
			return nil
		}))
		n.admit(changeRequest())
		n.wantTrail("intent")
	})
}

func TestCommitterRecoversFromPostgresOutage(t *testing.T) {
	n := newNode(t, storetest.Postgres(t))
	before := changeRequest()
	n.admit(before)
	start := storetest.StopPostgres(t)
	n.committer.Note("w", outcomeOf(before))
	if _, err := n.committer.Submit(changeRequest()).Wait(); err == nil || !n.committer.Down() {
		t.Fatalf("with the server stopped: error %v, Down %v", err, n.committer.Down())
	}
	start()
	testenv.Eventually(t, "the store is up again", func() bool { return !n.committer.Down() })
	n.admit(changeRequest())
	n.wantTrail("intent", "outcome succeeded", "intent")
}

// BenchmarkChanges times a change from Submit to its verdict, with its outcome noted.
func BenchmarkChanges(b *testing.B) {
	for _, db := range []struct {
		name     string
		location func(testing.TB) string
	}{{"sqlite", storetest.SQLite}, {"postgres", storetest.Postgres}} {
		for _, c := range []struct {
			name     string
			inFlight int
			limits   []policy.Limit
		}{{"1", 1, nil}, {"32", 32, nil}, {"32-limited", 32, []policy.Limit{keyLimit("l", 100_000_000, time.Hour)}}} {
			b.Run(db.name+"/"+c.name, func(b *testing.B) {
				n := newNode(b, db.location(b))
				digest := audit.NewKeys(home.Key{}).Input(nil)
				var started atomic.Int64
				var wg sync.WaitGroup
				b.ResetTimer()
				for range c.inFlight {
					wg.Go(func() {
						for started.Add(1) <= int64(b.N) {
							r := changeRequest(c.limits...)
							r.Events[0].Input, r.Events[0].Definition = digest, digest
							if v, err := n.committer.Submit(r).Wait(); err != nil || !v.OK() {
								b.Errorf("got %+v, %v", v, err)
							}
							outcome := outcomeOf(r)
							outcome.Response = digest
							n.committer.Note("w", outcome)
						}
					})
				}
				wg.Wait()
				n.committer.Close()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "changes/s")
				b.ReportMetric(float64(b.N)/float64(n.faults.writes.Load()), "changes/commit")
			})
		}
	}
}

package store

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/retention"
	"github.com/decklog/decklog/internal/store/storetest"
)

const day = 24 * time.Hour

// underClock runs a process that lives for two seconds, with its wall clock off by some.
func underClock(t *testing.T, location string, off time.Duration, work func(*node)) {
	t.Helper()
	wall := time.Now().Add(off)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(wall))
		n := newNode(t, location)
		work(n)
		ctx, end := context.WithTimeout(t.Context(), 2*time.Second)
		defer end()
		retention.Keep(ctx, n.Store, config.Retention{}, slog.New(slog.NewTextHandler(t.Output(), nil)))
		n.check(n.desk.Sweep(t.Context()))
	})
}

func idle(*node) {}

// eachClock starts from a store that has seen the right time. After a reboot,
// as on another node, no uptime tells it a jump from a break.
func eachClock(t *testing.T, test func(t *testing.T, n *node, location string, rebooted bool)) {
	for name, rebooted := range map[string]bool{"same boot": false, "rebooted": true} {
		t.Run(name, func(t *testing.T) {
			if !rebooted && clock.Read().Boot == "" {
				t.Skip("this system does not name its boot")
			}
			storetest.Each(t, func(t *testing.T, location string) {
				n := newNode(t, location)
				n.check(n.TrustClock(t.Context()))
				if rebooted {
					n.check(runSQL(t, n.Store, `UPDATE clock SET boot = 'an earlier one'`))
				}
				test(t, n, location, rebooted)
			})
		})
	}
}

func (n *node) wantCalls(want int) {
	n.t.Helper()
	if got := n.count("calls"); got != want {
		n.t.Fatalf("%d calls are left, want %d", got, want)
	}
}

func (n *node) prune() retention.Report {
	n.t.Helper()
	report, err := retention.Prune(n.t.Context(), n.Store, config.Retention{}, func() {})
	n.check(err)
	return report
}

func TestBriefJumpPrunesNothingAndALastingOneDoes(t *testing.T) {
	eachClock(t, func(t *testing.T, n *node, location string, _ bool) {
		insertAged(t, n.Store, 31*day, 1)
		insertAged(t, n.Store, day, 3)
		for _, off := range []time.Duration{40 * day, 0, 40 * day, 41 * day} {
			underClock(t, location, off, idle)
			n.wantCalls(3)
		}
		const step = clock.Probation * 2 / 3
		for i, left := range []int{3, 0} {
			n.check(n.exec(t.Context(), unsynced, `UPDATE clock SET uptime_ns = uptime_ns - $1`, int64(step))) // as if that much had passed
			underClock(t, location, 41*day+time.Duration(i+1)*step, idle)
			n.wantCalls(left)
		}
	})
}

func TestPruneUnderAJump(t *testing.T) {
	eachClock(t, func(t *testing.T, n *node, location string, rebooted bool) {
		insertAged(t, n.Store, 29*day, 1)
		insertAged(t, n.Store, day, 1)
		underClock(t, location, 2*day, func(n *node) {
			if r := n.prune(); (r.Expired == 1) != rebooted || (r.Distrusted == 0) != rebooted {
				n.t.Errorf("two days on: %+v", r)
			}
		})
		underClock(t, location, 40*day, func(n *node) {
			if r := n.prune(); r.Expired != 0 || r.Distrusted.Round(day) != 40*day {
				n.t.Errorf("forty days on: %+v", r)
			}
			n.check(n.TrustClock(n.t.Context()))
			n.prune()
			n.wantCalls(0)
		})
	})
}

func TestFirstStartAfterAnUpgradeDistrustsAJump(t *testing.T) {
	location := storetest.SQLite(t)
	n := newNode(t, location)
	insertAged(t, n.Store, day, 3)
	upgrade, err := migrations.ReadFile("migrations/sqlite/009_runs_people_checkpoints.sql")
	n.check(err)
	n.execAll(`DELETE FROM clock`, regexp.MustCompile(`INSERT INTO clock .*`).FindString(string(upgrade)))
	underClock(t, location, 40*day, idle)
	n.wantCalls(3)
}

func TestRowsFromAClockThatWasBehindAreKeptTheirTime(t *testing.T) {
	location := storetest.SQLite(t)
	n := newNode(t, location)
	underClock(t, location, -40*day, func(n *node) { insert(n.t, n.Store, rowAt(time.Now())) })
	insertAged(t, n.Store, 39*day, 2)
	n.prune()
	n.wantCalls(1)
	underClock(t, location, 31*day, func(n *node) { n.check(n.TrustClock(n.t.Context())) })
	n.wantCalls(0)
}

func TestBriefJumpLeavesTheRollups(t *testing.T) {
	eachClock(t, func(t *testing.T, n *node, location string, _ bool) {
		random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
		n.check(n.InsertCalls(t.Context(), "w", variedRows(random, "w", now, rollUpAfter)))
		underClock(t, location, 40*day, func(n *node) {
			rows := variedRows(random, "w", time.Now(), rollUpAfter)
			n.check(n.InsertCalls(n.t.Context(), "w", rows))
		})
		n.check(n.DeleteCalls(t.Context(), callsAfter(n, now)))
		checkPeriods(t, n.Store, "w", now)
	})
}

func callsAfter(n *node, since time.Time) []*calllog.Row {
	rows, err := n.Calls(n.t.Context(), calllog.Filter{Workspace: "w", Since: since.Add(day)}, Page{})
	n.check(err)
	return rows
}

func TestBriefJumpEndsNoApprovalAndProlongsNone(t *testing.T) {
	eachClock(t, func(t *testing.T, n *node, location string, _ bool) {
		granted := n.approved(proposal(`1`))
		var postdated approval.Approval
		underClock(t, location, 40*day, func(n *node) {
			if n.admit(spendRequest(granted.ID)).OK() {
				n.t.Error("an approval that may have run out was spent")
			}
			postdated = n.propose(proposal(`1`))
		})
		if again := n.propose(proposal(`1`)); again.ID != granted.ID || !n.admit(spendRequest(granted.ID)).OK() {
			t.Errorf("the approval did not outlast the jump: %+v", again)
		}
		wantErr[approval.Approval](t, approval.ErrDecided)(n.decide(postdated.ID, true))
	})
}

func TestBriefJumpDropsNoKeyAndRevivesNoCookie(t *testing.T) {
	location := storetest.SQLite(t)
	n, now := newNode(t, location), time.Now()
	n.check(n.CreateKey(t.Context(), Key{ID: call.NewID(now), Workspace: "w", Created: now, Expires: now.Add(day)}, "bo"))
	n.check(n.SignOut(t.Context(), "ended", now.Add(time.Hour)))
	underClock(t, location, 40*day, func(n *node) {
		if keys, err := n.LiveKeys(n.t.Context()); len(keys) != 1 {
			n.t.Errorf("a gateway would keep %d keys: %v", len(keys), err)
		}
		n.check(n.SignOut(n.t.Context(), "another", time.Now()))
	})
	if ended, err := n.SignedOut(t.Context(), "ended"); !ended {
		t.Errorf("the cookie works again: %v", err)
	}
}

// refusedFor makes a call by the clock, and returns for how long it is refused, if it is.
func (n *node) refusedFor(key string) time.Duration {
	r := readRequest(key, 0, keyLimit("l", 1, time.Hour))
	r.Time = time.Now()
	if v := n.admit(r); !v.OK() {
		return v.Over.RetryAfter.Round(10 * time.Minute)
	}
	return 0
}

func TestBriefJumpNeitherJamsNorLiftsALimit(t *testing.T) {
	eachClock(t, func(t *testing.T, n *node, location string, rebooted bool) {
		n.refusedFor("ana")
		jumps := []time.Duration{40 * day}
		if n.dialect == sqlite { // a deadline in the past would end a connection
			jumps = append(jumps, -40*day)
		}
		for _, off := range jumps {
			underClock(t, location, off, func(n *node) {
				if wait := n.refusedFor(off.String()); wait != 0 {
					n.t.Errorf("off by %v, a first call waits %v", off, wait)
				}
				if !rebooted && n.refusedFor("ana") != time.Hour {
					n.t.Errorf("off by %v, the used-up limit does not hold for its hour", off)
				}
			})
			if before, during := n.refusedFor("ana"), n.refusedFor(off.String()); before != time.Hour || during != time.Hour {
				t.Errorf("after a jump of %v, calls from before it hold for %v and from during it for %v", off, before, during)
			}
		}
	})
}

func TestLeaseFromAClockThatWasAheadHasRunOut(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		for _, holder := range []string{"killed", "next"} {
			if held, err := n.TakeLease(t.Context(), "chore", holder, time.Minute); !held || err != nil {
				t.Errorf("%s: %v, %v", holder, held, err)
			}
			n.check(runSQL(t, n.Store, `UPDATE leases SET expires_ms = expires_ms + 3600000`))
		}
	})
}

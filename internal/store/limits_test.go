package store

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/store/storetest"
)

var limitEpoch = time.Date(2031, 4, 5, 12, 0, 0, 0, time.UTC)

func keyLimit(id string, calls int, every time.Duration) policy.Limit {
	return policy.Limit{ID: id, Calls: calls, Every: every, Per: policy.PerKey}
}

func readRequest(key string, at time.Duration, limits ...policy.Limit) admission.Request {
	return admission.Request{Workspace: "w", Key: key, Time: limitEpoch.Add(at), Limits: limits}
}

// wantRetry admits a call, which must pass if retry is 0.
func (n *node) wantRetry(r admission.Request, retry time.Duration) {
	n.t.Helper()
	if v := n.admit(r); v.OK() != (retry == 0) || !v.OK() && v.Over.RetryAfter != retry {
		n.t.Errorf("at %v: got %+v, want a retry after %v", r.Time.Sub(limitEpoch), v.Over, retry)
	}
}

func TestLimitSlidesAndOutlastsARestart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		n, limit := newNode(t, location), keyLimit("l", 2, time.Hour)
		n.wantRetry(readRequest("ana", 0, limit), 0)
		n.wantRetry(readRequest("ana", 20*time.Minute, limit), 0)
		n = newNode(t, location)
		n.wantRetry(readRequest("ana", 45*time.Minute, limit), 15*time.Minute)
		n.wantRetry(readRequest("ana", time.Hour-time.Millisecond, limit), time.Millisecond)
		n.wantRetry(readRequest("ana", time.Hour, limit), 0)
		n.wantRetry(readRequest("ana", time.Hour, limit), 20*time.Minute)
		limit.Calls = 1 // both calls now have to leave
		n.wantRetry(readRequest("ana", time.Hour, limit), time.Hour)
	})
}

func TestLimitScopes(t *testing.T) {
	eachNode(t, func(_ *testing.T, n *node) {
		perKey, shared := keyLimit("key", 1, time.Hour), keyLimit("shared", 1, time.Hour)
		shared.Per = policy.PerWorkspace
		n.wantRetry(readRequest("ana", 0, perKey, shared), 0)
		n.wantRetry(readRequest("bo\x00", 0, perKey), 0)
		n.wantRetry(readRequest("bo", 0, shared), time.Hour)
		elsewhere := readRequest("ana", 0, perKey, shared)
		elsewhere.Workspace = "other"
		n.wantRetry(elsewhere, 0)
	})
}

func TestCallsCountedInTheFutureLeaveWithinOneWindow(t *testing.T) {
	eachNode(t, func(_ *testing.T, n *node) {
		limit := keyLimit("l", 2, time.Hour)
		n.wantRetry(readRequest("ana", day, limit), 0)
		n.wantRetry(readRequest("ana", day+time.Minute, limit), 0)
		n.wantRetry(readRequest("ana", 0, limit), time.Hour)
		n.wantRetry(readRequest("ana", 20*time.Minute, limit), 40*time.Minute)
		n.wantRetry(readRequest("ana", time.Hour+time.Minute, limit), 0)
		n.wantRetry(readRequest("ana", time.Hour, limit), 0) // a node that is a little behind
		n.wantRetry(readRequest("ana", time.Hour+time.Minute, limit), time.Hour)
	})
}

func TestOldHitsAreRemoved(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		for i := range 20 {
			n.admit(readRequest(fmt.Sprint(i%4), time.Duration(i)*time.Second, keyLimit("dropped rule", 100, time.Minute)))
			n.admit(readRequest("ana", time.Duration(i)*time.Second, keyLimit("for ever", 100, 0)))
		}
		n.admit(readRequest("ana", time.Hour, keyLimit("l", 1, time.Minute)))
		if rows := n.count("limit_hits"); rows != 2 {
			t.Errorf("%d rows are left, want one for each live counter", rows)
		}
	})
}

func TestSessionsCountIsRemovedLongAfterItsLastCall(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		limit := policy.Limit{ID: "l@session", Calls: 1, Per: policy.PerSession}
		n.wantRetry(readRequest("ana", 0, limit), 0)
		if over, err := n.PeekLimits(t.Context(), "w", "ana", readRequest("ana", 60*day).Time, []policy.Limit{limit}); err != nil || over == nil || over.RetryAfter != 0 {
			t.Errorf("a resumed session meets %+v, %v", over, err)
		}
		n.admit(readRequest("ana", sessionLifetime+day, keyLimit("other", 1, time.Minute)))
		if rows := n.count("limit_hits"); rows != 1 {
			t.Errorf("%d rows are left, want only the other limit's", rows)
		}
	})
}

// The counter in memory is written another way.
func TestStoredLimitsAgreeWithThoseInMemory(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		random := rand.New(rand.NewPCG(1, 2))
		all := []policy.Limit{keyLimit("a", 3, time.Minute), keyLimit("b", 8, 5*time.Minute), keyLimit("c", 60, 0), keyLimit("d", 4, 3*time.Minute)}
		all[3].Advisory = true
		var memory policy.Counter
		var at time.Duration
		for range 200 {
			at += time.Duration(random.IntN(60)) * time.Second
			batch := admission.Batch{Workspace: "w"}
			for range 1 + random.IntN(4) {
				some := slices.DeleteFunc(slices.Clone(all), func(policy.Limit) bool { return random.IntN(2) == 0 })
				batch.Requests = append(batch.Requests, readRequest("ana", at, some...))
			}
			first := batch.Requests[0]
			peeked, err := n.PeekLimits(t.Context(), "w", "ana", first.Time, first.Limits)
			n.check(err)
			verdicts, err := n.Admit(t.Context(), batch)
			n.check(err)
			if !reflect.DeepEqual(peeked, verdicts[0].Over) {
				t.Fatalf("at %v: peeked %+v, then got %+v", at, peeked, verdicts[0].Over)
			}
			for i, r := range batch.Requests {
				var want admission.Verdict
				want.Over, want.Warned = memory.Take(r.Time, r.Limits)
				if !reflect.DeepEqual(verdicts[i], want) {
					t.Fatalf("at %v, request %d: got %+v, want %+v", at, i, verdicts[i], want)
				}
			}
		}
	})
}

// BenchmarkFullWindow times a call under a limit whose window is always full, so
// that every call also pushes one out. Its cost should not depend on the limit.
func BenchmarkFullWindow(b *testing.B) {
	for _, calls := range []int{10, 100_000} {
		n, limit := newNode(b, storetest.SQLite(b)), keyLimit("l", calls, time.Duration(calls)*time.Second)
		var at time.Duration
		next := func() admission.Batch {
			at += time.Second
			return admission.Batch{Workspace: "w", Requests: []admission.Request{readRequest("ana", at, limit)}}
		}
		n.check(n.write(b.Context(), unsynced, func(t *tx) (err error) {
			for i := 0; i < calls && err == nil; i++ {
				_, err = n.Store.admit(b.Context(), t, next())
			}
			return err
		}))
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			for b.Loop() {
				if v, err := n.Admit(b.Context(), next()); err != nil || !v[0].OK() {
					b.Fatal(v, err)
				}
			}
		})
	}
}

package guard

import (
	"cmp"
	"context"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/clock"
	"github.com/decklog/decklog/internal/guard/policy"
)

// withinLimits keeps a person from being asked about a call that a limit would
// refuse. Nothing is charged until the call is committed.
func (f *Flight) withinLimits(ctx context.Context) *refusal {
	f.resume()
	if !f.needsPerson() {
		return nil
	}
	session, stored := f.limits()
	over := f.Session.counter.Peek(clock.Steady(), session)
	if over == nil && len(stored) > 0 {
		ctx, cancel := context.WithTimeout(ctx, storeWait)
		defer cancel()
		var err error
		if over, err = f.guard.Store.PeekLimits(ctx, f.row.Workspace, f.Caller.identity(), time.Now(), stored); err != nil {
			return f.unavailable(ctx, err)
		}
	}
	return rateLimited(over)
}

// limits returns the limits to charge: those counted in memory, and those kept
// in the store. A later round of a call has been charged already.
func (f *Flight) limits() (session, stored []policy.Limit) {
	if f.row.Continues != "" {
		return nil, nil
	}
	for _, l := range f.decision.Limits {
		switch shared := f.sharedSession(); {
		case f.chargedAtHook(l):
		case l.Per != policy.PerSession:
			stored = append(stored, l)
		case shared != "", l.IsBudget():
			l.ID += "@" + cmp.Or(shared, f.Session.id)
			stored = append(stored, l)
		default:
			session = append(session, l)
		}
	}
	return session, stored
}

// charge counts the call against the session's limits. Unless it refuses, the
// caller must call settle.
func (f *Flight) charge(limits []policy.Limit) *refusal {
	if len(limits) == 0 {
		return nil
	}
	s := f.Session
	s.unsettled.RLock()
	now := clock.Steady()
	over, warned := s.counter.Take(now, limits)
	if over != nil {
		// Only forwarded calls count, so wait to see whether earlier ones are.
		s.unsettled.RUnlock()
		s.unsettled.Lock()
		now = clock.Steady()
		over, warned = s.counter.Take(now, limits)
		s.unsettled.Unlock()
		if over != nil {
			return rateLimited(over)
		}
		s.unsettled.RLock()
	}
	if f.counted = now; warned {
		f.warn(call.RateLimited)
	}
	return nil
}

// settle keeps the session's count if the call may run, and otherwise gives it back.
func (f *Flight) settle(runs bool) {
	if f.counted.IsZero() {
		return
	}
	if !runs {
		f.refund()
	}
	f.Session.unsettled.RUnlock()
}

// refundBudgets is for a call that surely did not run.
func (f *Flight) refundBudgets() {
	if p := f.prior; p != nil {
		f.guard.Committer.Refund(p.Row.Workspace, p.Charges)
	}
	f.guard.Committer.Refund(f.row.Workspace, f.charges)
}

func (f *Flight) refund() {
	if !f.counted.IsZero() {
		session, _ := f.limits()
		f.Session.counter.Refund(f.counted, session)
		f.counted = time.Time{}
	}
}

package decklog_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/internal/testenv"
)

// stuck ignores its context until it is released.
func stuck() (fn function, release func()) {
	released := make(chan struct{})
	return func(context.Context) (json.RawMessage, error) { <-released; return nil, nil }, func() { close(released) }
}

func awaitHandlers(t *testing.T, g guardtest.Guard) {
	t.Helper()
	testenv.Eventually(t, "the abandoned handlers return", func() bool { return g.Abandoned() == 0 })
}

func TestAbandonedHandlersAreCountedAndCapped(t *testing.T) {
	g := guardtest.Open(t, "rules: [{tool: hang, timeout: 1ms}]", decklog.Options{})
	hang, release := stuck()
	for range 256 {
		if e := fails(t.Context(), t, g, read("hang"), hang, "timeout"); !errors.Is(&e, context.DeadlineExceeded) {
			t.Fatalf("%#v", e)
		}
	}
	fails(t.Context(), t, g, read("hang"), hang, "rate_limited")
	succeeds(t, g, read("other"), returns("", nil))
	if n := g.Abandoned(); n != 256 {
		t.Errorf("%d are abandoned", n)
	}
	release()
	awaitHandlers(t, g)
	hang, release = stuck()
	defer release()
	fails(t.Context(), t, g, read("hang"), hang, "timeout")
	if rows := g.Rows(); len(rows) != 259 || rows[256].Tool != "hang" {
		t.Errorf("%d rows", len(rows))
	}
}

func TestHandlerThatObeysItsContextTimesOutToo(t *testing.T) {
	g := guardtest.Open(t, "rules: [{timeout: 1ms}]", decklog.Options{})
	for range 50 {
		fails(t.Context(), t, g, read("polite"), func(ctx context.Context) (json.RawMessage, error) {
			deadline, _ := ctx.Deadline()
			for time.Now().Before(deadline) { // as a socket would, ahead of ctx.Done
			}
			return nil, errors.New("i/o timeout")
		}, "timeout")
	}
}

func TestCancelledCallGetsItsRow(t *testing.T) {
	g := guardtest.Open(t, "", decklog.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	hang, release := stuck()
	defer release()
	e := fails(ctx, t, g, read("during"), func(ctx context.Context) (json.RawMessage, error) { cancel(); return hang(ctx) }, "cancelled")
	fails(ctx, t, g, read("before"), hang, "cancelled")
	if rows := g.Expect("during cancelled", "before cancelled"); !errors.Is(&e, context.Canceled) || e.CallID != rows[0].ID || g.Abandoned() != 1 {
		t.Errorf("%#v, with %d abandoned", e, g.Abandoned())
	}
}

func TestCloseEndsTheCallsInFlight(t *testing.T) { synctest.Test(t, closeEndsTheCallsInFlight) }

func closeEndsTheCallsInFlight(t *testing.T) {
	g := guardtest.Open(t, "", decklog.Options{})
	hang, release := stuck()
	closed := make(chan error)
	fails(t.Context(), t, g, decklog.Call{Tool: "hang", Effect: decklog.Write}, func(ctx context.Context) (json.RawMessage, error) {
		go func() { closed <- g.Close() }()
		return hang(ctx)
	}, "upstream_unavailable")
	if err := <-closed; err != nil {
		t.Fatal(err)
	}
	release() // its late answer must leave the closed store alone
	awaitHandlers(t, g)
	fails(t.Context(), t, g, read("late"), hang, "upstream_unavailable")
	g.Expect("hang upstream_unavailable")
}

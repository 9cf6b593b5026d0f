package store

import (
	"slices"
	"testing"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestPauseHoldsAtOnceInEveryProcess(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		operator, n := newNode(t, location), newNode(t, location)
		ctx := t.Context()
		wantStopped := func(stopped ...string) {
			t.Helper()
			for _, server := range []string{"shop", "mail"} {
				paused, err := n.Paused(ctx, "w", server)
				n.check(err)
				v := n.admit(admission.Request{Workspace: "w", Server: server, Change: true})
				if want := slices.Contains(stopped, server); paused != want || v.Paused != want {
					t.Errorf("%s: Paused is %v and the verdict %+v", server, paused, v)
				}
				if !n.admit(admission.Request{Workspace: "w", Server: server}).OK() || !n.admit(admission.Request{Workspace: "other", Server: server, Change: true}).OK() {
					t.Errorf("%s: a read, or another workspace, is stopped", server)
				}
			}
		}
		want := func(changed bool, holding int) func(bool, []admission.Pause, error) {
			return func(gotChanged bool, got []admission.Pause, err error) {
				t.Helper()
				if err != nil || gotChanged != changed || len(got) != holding {
					t.Fatalf("got %v, %+v, %v; want %v and %d pauses", gotChanged, got, err, changed, holding)
				}
			}
		}
		want(true, 1)(operator.Pause(ctx, "w", "shop", "ana"))
		want(false, 1)(operator.Pause(ctx, "w", "shop", "bo"))
		wantStopped("shop")
		want(true, 2)(operator.Pause(ctx, "w", "", "bo"))
		want(true, 1)(operator.Resume(ctx, "w", "shop", "ana"))
		want(false, 1)(operator.Resume(ctx, "w", "mail", "ana"))
		wantStopped("shop", "mail")
		want(true, 2)(operator.Pause(ctx, "w", "mail", "ana"))
		want(true, 0)(operator.Resume(ctx, "w", "", "bo"))
		wantStopped()
		n.wantTrail("paused ana", "paused bo", "resumed ana", "paused ana", "resumed bo", "resumed bo")
	})
}

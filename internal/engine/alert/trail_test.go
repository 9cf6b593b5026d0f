package alert_test

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestABrokenTrailFiresUntilItIsAcknowledged(t *testing.T) {
	r, h, ctx := newRig(t, storetest.SQLite(t), "trail_broken: true"), home.Home{Dir: t.TempDir()}, t.Context()
	r.store.RequireKey(r.options.Key, home.Hints{}, func(error) {})
	r.store.KeepCheckpointsIn(h, func(string, string) {})
	p := r.process()
	r.after(time.Second, "", p)

	must(0, audit.KeepOf(h, r.store.ID(), "acme").NoteHead(ctx, func(audit.Head) (audit.Head, error) { return audit.Head{Size: 93}, nil }))
	must(r.store.CheckChain(ctx, "acme"))
	contains(t, r.after(time.Second, "firing", p)[0].Text, "trail in workspace acme lost")
	r.after(time.Minute, "", p)

	if _, _, err := r.store.Acknowledge(ctx, audit.Trail{Store: r.store, Workspace: "acme"}, "ops", "restored"); err != nil {
		t.Fatal(err)
	}
	r.after(time.Second, "resolved", p)
}

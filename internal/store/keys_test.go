package store

import (
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
)

func (n *node) newKey(workspace, name string, only ...string) Key {
	n.t.Helper()
	id := call.NewID(time.Now())
	n.check(n.CreateKey(n.t.Context(), Key{ID: id, Workspace: workspace, Name: name, Hash: "hash of " + id, Only: only}, "tester"))
	k, err := n.Key(n.t.Context(), workspace, id)
	n.check(err)
	return k
}

func TestFormerNamesFollowRenamesAndRotations(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		rename := func(k Key, name string) Key {
			k, err := n.RenameKey(t.Context(), "w", k.ID, name, "tester")
			n.check(err)
			return k
		}
		want := func(k Key, names ...string) {
			t.Helper()
			if stored, err := n.Key(t.Context(), k.Workspace, k.ID); err != nil || !slices.Equal(stored.FormerNames, names) {
				t.Errorf("%s was formerly %q, %v; want %q", k.Name, stored.FormerNames, err, names)
			}
		}
		first := rename(rename(n.newKey("w", "intern"), "temp"), "staff")
		want(first, "intern", "temp")
		_, err := n.RevokeKey(t.Context(), "w", first.ID, "tester")
		n.check(err)
		want(n.newKey("w", "staff"), "intern", "temp")
		want(rename(n.newKey("w", "next"), "staff"), "intern", "next", "temp")
		want(n.newKey("w", "intern"))
		want(n.newKey("other", "staff"))
		want(rename(first, "intern"), "staff", "temp")

		// An older binary sets only the name.
		k := n.newKey("w", "bot")
		n.check(n.exec(t.Context(), synced, `UPDATE api_keys SET name = 'robot' WHERE id = $1`, k.ID))
		want(k, "bot")
	})
}

func TestAnOlderBinaryFindsNoBoundKey(t *testing.T) {
	eachNode(t, func(t *testing.T, n *node) {
		for only, want := range map[string]int{"shop/support": 0, Everything: 1} {
			k := n.newKey("w", "bot", only)
			found, err := readOne[int](t.Context(), n.Store, `SELECT count(*) FROM api_keys WHERE hash = $1`, "hash of "+k.ID)
			if err != nil || found != want || k.Hash != "hash of "+k.ID || !slices.Equal(k.Only, []string{only}) {
				t.Errorf("only for %s: %+v is found %d times, %v", only, k, found, err)
			}
		}
	})
}

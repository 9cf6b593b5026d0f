//go:build unix

package nodes

import (
	"maps"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// number asks the database itself.
func number(t *testing.T, location, query string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), location)
	if err == nil {
		defer conn.Close(t.Context())
		err = conn.QueryRow(t.Context(), query).Scan(&n)
	}
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestNodesWorkBehindPgBouncer(t *testing.T) {
	t.Parallel()
	direct := storetest.DirectPostgres(t)
	c := newClusterOn(t, storetest.PgBouncer(t, direct, 3), `{tool: change, limit: {calls: 50, per: key, every: 1h}}`)
	nodes := c.pair()
	if got, want := together(nodes, 40, "change", "m"), (map[string]int{"": 50, "rate_limited": 30}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	c.admin.Run("pause")
	if got := together(nodes, 1, "change", "m"); got["paused"] != 2 {
		t.Errorf("under a pause: %v", got)
	}
	c.settle(nodes)
	c.admin.Run("prune")
	locks := number(t, direct, `SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()`)
	if rows := len(c.admin.Rows()); rows != 82 || locks != 0 {
		t.Errorf("%d rows, and %d locks are left", rows, locks)
	}
}

func TestIdleWrappersHoldNoConnection(t *testing.T) {
	t.Parallel()
	c := newClusterOn(t, storetest.DirectPostgres(t), "")
	h := c.home(c.keyFile)
	var wrappers []*rig.Wrapper
	for range 3 {
		w := h.Wrap(h.Puppet()...)
		if a := w.Call("change", `{}`); !a.OK() {
			t.Fatalf("%+v", a)
		}
		wrappers = append(wrappers, w)
	}
	testenv.Eventually(t, "no connection is left", func() bool {
		return number(t, c.store, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'decklog'`) == 0
	})
	c.admin.Run("pause")
	for _, w := range wrappers {
		if code := w.Call("change", `{}`).Code(); code != "paused" {
			t.Errorf("under a pause, a change got %q", code)
		}
		w.Close()
	}
}

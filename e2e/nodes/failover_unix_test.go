//go:build unix

package nodes

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

func TestNodeFindsTheNewPrimary(t *testing.T) {
	t.Parallel()
	primary, standby := storetest.Replicated(t)
	c := newClusterOn(t, primary.URL(primary.Address(), standby.Address()), "")
	n := c.start(c.home(c.keyFile))
	n.greet()
	if code := n.call("change", "before"); code != "" {
		t.Fatalf("before the failover: %s", code)
	}
	testenv.Eventually(t, "the standby has the change", func() bool {
		return len(c.admin.Rows()) == 1 &&
			number(t, standby.URL(standby.Address()), `SELECT (SELECT count(*) FROM calls) + count(*) FROM audit_entries WHERE entry LIKE '%succeeded%'`) == 2
	})

	primary.Crash()
	primary.Demote()
	if change, read := n.call("change", "between"), n.call("echo", "between"); change != "audit_unavailable" || read != "" {
		t.Errorf("with only standbys, a change got %q and a read %q", change, read)
	}
	testenv.Eventually(t, "/readyz fails", func() bool { return n.status("/readyz") == http.StatusServiceUnavailable })

	standby.Promote()
	testenv.Eventually(t, "/readyz passes", func() bool { return n.status("/readyz") == http.StatusOK })
	testenv.Eventually(t, "changes run again", func() bool { return n.call("change", "after") == "" })
	c.admin.Run("keys", "revoke", c.key.ID)
	testenv.Eventually(t, "a revocation on the new primary holds", func() bool {
		status, _ := n.post("echo", "m")
		return status == http.StatusUnauthorized
	})
	c.settle([]*node{n})
}

//go:build unix

package nodes

import (
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

const otherKeyFile = "this node's key file is not the one that the store is used with"

func wantRefusal(t *testing.T, h *rig.Home) {
	t.Helper()
	s := h.StartServe()
	if url, status := s.URL(), s.End(); url != "" || status != 2 || !strings.Contains(s.Stderr(), otherKeyFile) {
		t.Errorf("serve printed %q, ended with %d, and said: %s", url, status, s.Stderr())
	}
}

func TestNodeWithAnotherKeyFileStartsOnlyAfterRekey(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	first, other := c.start(c.home(c.keyFile)), c.home(newKeyFile(t))
	wantRefusal(t, other)

	first.Stop()
	other.Run("rekey")
	wantRefusal(t, first.home)
	n := c.start(other)
	n.greet()
	if code := n.call("change", "m"); code != "" {
		t.Errorf("after rekey, a change got %s", code)
	}
	c.settle([]*node{n})
}

func TestAnotherKeyFileIsNoticedWhenTheStoreReturns(t *testing.T) {
	c := newCluster(t, "")
	c.start(c.home(c.keyFile)).Stop()
	resume := storetest.StopPostgres(t)
	right, wrong := c.start(c.home(c.keyFile)), c.start(c.home(newKeyFile(t)))
	resume()

	testenv.Eventually(t, "the right node serves", func() bool { return right.status("/api/v1/logs") == http.StatusOK })
	testenv.Eventually(t, "the wrong node says why it does not", func() bool { return strings.Contains(wrong.Stderr(), otherKeyFile) })
	if ready, logs := wrong.status("/readyz"), wrong.status("/api/v1/logs"); ready != http.StatusServiceUnavailable || logs != ready {
		t.Errorf("on the wrong node, /readyz is %d and a caller gets %d", ready, logs)
	}
}

//go:build unix

package nodes

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/store/storetest"
)

const otherKeyFile = "this node's key file is not the one that the store is used with"

func wantRefusal(t *testing.T, h *rig.Home) {
	t.Helper()
	var said strings.Builder
	cmd := h.Command("serve", "--listen", "127.0.0.1:0")
	cmd.Stderr = &said
	accesstest.Must(0, cmd.Start())(t)
	defer time.AfterFunc(rig.Patience, func() { _ = cmd.Process.Kill() }).Stop() // it may end just then
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(said.String(), otherKeyFile) {
		t.Errorf("serve ended with %v, and said: %s", err, &said)
	}
}

func TestNodeWithAnotherKeyFileStartsOnlyAfterRekey(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	first, other := c.start(c.home(c.keyFile)), c.home(newKeyFile(t))
	wantRefusal(t, other)

	first.stop()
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
	c.start(c.home(c.keyFile)).stop()
	resume := storetest.StopPostgres(t)
	right, wrong := c.start(c.home(c.keyFile)), c.start(c.home(newKeyFile(t)))
	resume()

	rig.Eventually(t, "the right node serves", func() bool { return right.status("/api/v1/logs") == http.StatusOK })
	rig.Eventually(t, "the wrong node says why it does not", func() bool { return strings.Contains(wrong.said(), otherKeyFile) })
	if ready, logs := wrong.status("/readyz"), wrong.status("/api/v1/logs"); ready != http.StatusServiceUnavailable || logs != ready {
		t.Errorf("on the wrong node, /readyz is %d and a caller gets %d", ready, logs)
	}
}

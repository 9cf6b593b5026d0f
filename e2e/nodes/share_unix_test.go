//go:build unix

package nodes

import (
	"maps"
	"net/http"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

func TestNodesLetExactlyTheLimitThrough(t *testing.T) {
	t.Parallel()
	c := newCluster(t, `{tool: change, limit: {calls: 50, per: key, every: 1h}}, {tool: echo, limit: {calls: 45, per: workspace, every: 1h}}`)
	nodes := c.pair()
	for tool, limit := range map[string]int{"change": 50, "echo": 45} {
		// Neither node could reach the limit alone.
		if got, want := together(nodes, 40, tool, "m"), (map[string]int{"": limit, "rate_limited": 80 - limit}); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", tool, got, want)
		}
	}
	c.settle(nodes)
	if ran, rows := len(c.ran()), len(c.admin.Rows()); ran != 50 || rows != 160 {
		t.Errorf("%d changes ran, and there are %d rows", ran, rows)
	}
}

func TestNodesSpendAnApprovalOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, `{tool: change, approval: {wait: 0s}}`)
	nodes := c.pair()
	const rounds = 4
	together(nodes, 10, "change", "m")
	for round := range rounds { // the calls that lose the race ask for the next approval
		pending := rig.Lines[struct{ ID string }](t, c.admin.Run("approvals", "list", "--json"))
		if len(pending) != 1 || len(c.ran()) != round {
			t.Fatalf("round %d: %d approvals are pending, and %d changes ran", round, len(pending), len(c.ran()))
		}
		c.admin.Run("approvals", "approve", pending[0].ID, "--yes")
		if got, want := together(nodes, 10, "change", "m"), (map[string]int{"": 1, "approval_pending": 19}); !maps.Equal(got, want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
	spent := map[string]bool{}
	for _, e := range c.settle(nodes) {
		if e.Kind == "intent" {
			spent[e.Approval] = true
		}
	}
	if len(spent) != rounds || spent[""] {
		t.Errorf("the intents name the approvals %v", spent)
	}
}

func TestNodesKeepOneChain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	nodes := c.pair()
	for range 10 {
		together(nodes, 10, "change", "m")
	}
	if c.settle(nodes); len(c.ran()) != 200 {
		t.Errorf("%d changes ran", len(c.ran()))
	}
	if a, b := nodes[0].home.Run("audit", "checkpoint"), nodes[1].home.Run("audit", "checkpoint"); string(a) != string(b) {
		t.Errorf("the nodes sign different checkpoints:\n%s\n%s", a, b)
	}
}

func TestNodesDropARevokedKey(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	nodes := c.pair()
	if got := together(nodes, 1, "echo", "m"); got[""] != 2 {
		t.Fatalf("before the revocation: %v", got)
	}
	c.admin.Run("keys", "revoke", c.key.ID)
	for _, n := range nodes {
		testenv.Eventually(t, "the revocation holds", func() bool {
			status, _ := n.post("echo", "m")
			return status == http.StatusUnauthorized
		})
	}
}

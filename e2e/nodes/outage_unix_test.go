//go:build unix

package nodes

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// answer is what a client saw of one call.
type answer struct {
	node              *node
	tool, phase, code string // the phase is that in which the call began
}

// load keeps reads and changes going on every node.
type load struct {
	nodes []*node
	stop  func()

	mu      sync.Mutex // guards the rest
	phase   string
	answers map[string]answer // by mark
	counts  map[answer]int
}

func startLoad(t *testing.T, nodes []*node) *load {
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	l := &load{nodes: nodes, phase: "before", answers: map[string]answer{}, counts: map[answer]int{}}
	l.stop = func() { cancel(); clients.Wait() }
	t.Cleanup(l.stop)
	for _, n := range nodes {
		for _, tool := range []string{"echo", "echo", "change", "change"} {
			clients.Go(func() {
				for pace := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-pace {
					l.call(n, tool)
				}
			})
		}
	}
	return l
}

func (l *load) call(n *node, tool string) {
	l.mu.Lock()
	a := answer{node: n, tool: tool, phase: l.phase}
	l.mu.Unlock()
	mark := strings.ToLower(rand.Text()[:12])
	a.code = n.call(tool, mark)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers[mark] = a
	l.counts[a]++
}

// expect starts a phase, and waits until every node has answered reads, and changes with this code.
func (l *load) expect(t *testing.T, phase, code string) {
	l.mu.Lock()
	l.phase = phase
	l.mu.Unlock()
	testenv.Eventually(t, "every node answers "+phase+" the outage", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return t.Failed() || !slices.ContainsFunc(l.nodes, func(n *node) bool {
			return l.counts[answer{n, "echo", phase, ""}] < 100 || l.counts[answer{n, "change", phase, code}] < 2
		})
	})
}

func TestEveryAnsweredCallHasItsRowAfterAnOutage(t *testing.T) {
	for name, interrupt := range map[string]func(testing.TB) func(){"crash": storetest.StopPostgres, "hang": storetest.FreezePostgres} {
		t.Run(name, func(t *testing.T) { testOutage(t, interrupt) })
	}
}

func testOutage(t *testing.T, interrupt func(testing.TB) (resume func())) {
	// With a stored limit, reads too ask the store.
	c := newCluster(t, `{limit: {calls: 1000000, per: key, every: 1h}}`)
	nodes := c.pair()
	l := startLoad(t, nodes)
	l.expect(t, "before", "")

	resume := interrupt(t)
	l.expect(t, "during", "audit_unavailable")
	if live, ready := nodes[0].status("/healthz"), nodes[0].status("/readyz"); live != http.StatusOK || ready != http.StatusServiceUnavailable {
		t.Errorf("during the outage /healthz is %d and /readyz is %d", live, ready)
	}
	l.mu.Lock()
	for a := range l.counts {
		if a.phase == "during" && a.tool == "change" && a.code == "" {
			t.Error("a change ran with no store")
		}
	}
	l.mu.Unlock()

	resume()
	l.expect(t, "after", "")
	l.stop()
	// The gateways store their own backlog: the admin's home has no journals.
	var rows []rig.Row
	testenv.Eventually(t, "the backlog is stored", func() bool {
		rows = c.admin.Rows()
		return len(rows) >= len(l.answers)
	})
	c.settle(nodes)

	ran := c.ran()
	for _, row := range rows {
		a, answered := l.answers[row.Mark()]
		delete(l.answers, row.Mark())
		switch {
		case !answered || row.Tool != a.tool || row.Error != a.code:
			t.Fatalf("the row %+v is a repeat, or does not match its answer %q", row, a.code)
		case a.code != "" && (a.tool == "echo" || a.code != "audit_unavailable"):
			t.Fatalf("%s was refused with %s %s the outage", a.tool, a.code, a.phase)
		case a.tool == "change" && slices.Contains(ran, row.Mark()) != row.OK:
			t.Fatalf("the row %+v is wrong about whether its change ran", row)
		}
	}
}

func TestWrapperOutlastsARestart(t *testing.T) {
	c := newCluster(t, "")
	h := c.home(c.keyFile)
	w, codes := h.Wrap(h.Puppet("-changes", c.changes)...), map[string]string{}
	call := func(tool string) string {
		mark := fmt.Sprint("m", len(codes))
		codes[mark] = w.Call(tool, `{"mark":"`+mark+`"}`).Code()
		return codes[mark]
	}
	before := call("change")
	resume := storetest.StopPostgres(t)
	if change, read := call("change"), call("echo"); before != "" || change != "audit_unavailable" || read != "" {
		t.Errorf("a change got %q before the outage and %q during it, and a read %q", before, change, read)
	}
	resume()
	testenv.Eventually(t, "changes run again", func() bool { return call("change") == "" })
	testenv.Eventually(t, "the backlog is stored", func() bool { return len(c.admin.Rows()) >= len(codes) })
	w.Close()
	c.settle(nil)
	stored := map[string]string{}
	for _, row := range c.admin.Rows() {
		stored[row.Mark()] += row.Error
	}
	if !maps.Equal(stored, codes) {
		t.Errorf("the rows say %v, and the answers %v", stored, codes)
	}
}

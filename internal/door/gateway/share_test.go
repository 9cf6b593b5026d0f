package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

// newCaller is c with a new key, which has no end if life is 0.
func (r *rig) newCaller(c client, workspace string, life time.Duration) (client, fair.Caller) {
	k, secret := access.NewKey(workspace, "agent", call.AllScopes, life)
	must(r.t, r.engine.Store.CreateKey(r.t.Context(), k, "tester"))
	return c.as(secret), fair.Caller{Workspace: workspace, ID: k.ID}
}

func (p *response) status() int { return p.head().StatusCode } //nolint:bodyclose // it ends with the test's context

// sessions opens as many as c can have.
func (c client) sessions() (opened []client) {
	for p := c.post(initialize); p.status() == http.StatusOK; p = c.post(initialize) {
		opened = append(opened, c.with(wire.HeaderSession, p.resp.Header.Get(wire.HeaderSession)))
	}
	return opened
}

func TestKeysLeaveProcessesForOthersAndTheGreediestGivesWay(t *testing.T) {
	r, c := withChild(t, "sdk", setup{auth: "keys", options: gateway.Options{MaxChildren: 4}}, modern)
	greedy, _ := r.newCaller(c, "default", 0)
	held := greedy.sessions()
	same(t, fmt.Sprint(len(held)), "3")
	greedy.post(initialize).expect(http.StatusServiceUnavailable, "holds its share")

	second, _ := r.newCaller(c, "default", 0)
	second = second.session()
	r.gateway.Age(2 * time.Minute)
	for _, s := range held {
		s.post(listTools).expect(http.StatusOK)
	}
	greedy.post(initialize).expect(http.StatusServiceUnavailable) // and the other key's idle session stays
	second.post(listTools).expect(http.StatusOK)

	running := held[0].open("hold", "")
	held[1].post(listTools).expect(http.StatusOK)
	held[2].post(listTools).expect(http.StatusOK)
	third, _ := r.newCaller(c, "default", 0)
	third.session()
	held[1].post(listTools).expect(http.StatusNotFound) // the idlest that has no call
	held[0].call("release", "")
	running.expect(http.StatusOK, `"result"`)
}

func TestWorkspaceWithManyKeysLeavesSessionsForAnother(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys", options: gateway.Options{MaxSessions: 4}})
	s := setup{auth: "keys", upstream: server.URL, config: fmt.Sprintf("  other: {url: %q, workspace: other}", server.URL)}
	must(t, os.WriteFile(r.home.Config(), s.yaml(), 0o600))
	for range 5 {
		greedy, _ := r.newCaller(r.client("/mcp/shop"), "default", 0)
		greedy.sessions()
	}
	other, _ := r.newCaller(r.client("/mcp/other"), "other", 0)
	testenv.Eventually(t, "a session for the other workspace", func() bool { return other.post(initialize).status() == http.StatusOK })
}

func TestStalledBodiesOfAWorkspaceLeaveRoomForAnothers(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	large := strings.Repeat(" ", 14<<20)
	for range 10 {
		conn := r.rawPostTo("/mcp", fmt.Sprint("Content-Length: ", 15<<20, "\r\nAuthorization: Bearer ", r.key("other", call.ScopeLogs)))
		_, _ = io.WriteString(conn, large) // the last are refused
	}
	c, _ := r.newCaller(r.client("/mcp/shop"), "default", 0)
	p := c.post(modernCall(1, "get", "{}") + large)
	go func() { server.next().reply(http.StatusOK, result(1, "x")) }()
	p.expect(http.StatusOK)
}

func TestCallerAtItsShareOfRequestsHoldsUpNobodyAndCanEndASession(t *testing.T) {
	r, _ := scripted(t, setup{auth: "keys"})
	greedy, id := r.newCaller(r.client("/mcp/shop"), "default", 0)
	greedy = greedy.session()
	r.gateway.Requests(id, gateway.MaxRequests*3/4)
	greedy.post(listTools).expect(http.StatusServiceUnavailable, "holds its share")
	other, _ := r.newCaller(r.client("/mcp/shop"), "default", 0)
	other.session()
	greedy.do(http.MethodDelete, "").expect(http.StatusNoContent)
}

func TestCallerHasAShareOfASharedProcess(t *testing.T) {
	testenv.Slow(t)
	if testing.Short() {
		t.Skip("it opens thousands of connections")
	}
	r, c := withChild(t, "mute", setup{auth: "keys"}, modern)
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	greedy, _ := r.newCaller(c, "default", 0)
	refused := make(chan string, relay.MaxOpen)
	for range relay.MaxOpen*3/4 + 1 {
		p := greedy.post(ping)
		go func() {
			if <-p.headed; p.err == nil && p.resp.StatusCode != http.StatusOK {
				refused <- p.resp.Status
			}
		}()
	}
	same(t, receive(t, refused), "502 Bad Gateway")
	other, _ := r.newCaller(c, "default", 0)
	other.post(listTools).expect(http.StatusOK)
}

func TestCallerWhoKeepsEndingASharedProcessWaitsAlone(t *testing.T) {
	r, c := withChild(t, "sdk", setup{auth: "keys"}, modern)
	crasher, _ := r.newCaller(c, "default", 0)
	other, _ := r.newCaller(c, "default", 0)
	testenv.Eventually(t, "a pause", func() bool {
		answer := crasher.call("exit", "")
		same(t, other.call("echo", "served"), "served")
		return strings.Contains(answer, "keeps ending")
	})
}

func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	n, err := strconv.Atoi(pid)
	must(t, err)
	testenv.Eventually(t, "the process has ended", func() bool {
		p, err := os.FindProcess(n)
		return err != nil || p.Signal(syscall.Signal(0)) != nil
	})
}

func TestRevokedOrExpiredKeyLosesItsStreamsCallsAndProcesses(t *testing.T) {
	testenv.Slow(t)
	for name, life := range map[string]time.Duration{"revoked": 0, "expired": 4 * time.Second} {
		t.Run(name, func(t *testing.T) {
			r, anyone := withChild(t, "sdk", setup{auth: "keys"}, modern)
			other, _ := r.newCaller(anyone, "default", 0)
			other.call("echo", "the shared process has started")
			other = other.session()
			c, id := r.newCaller(anyone, "default", life)
			session := c.session()
			pid := session.call("pid", "")
			open := []*response{
				session.do(http.MethodGet, ""), session.open("hold", ""), c.open("hold", ""),
				c.post(`{"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},` + modernMeta + `}}`),
			}
			for _, p := range open {
				<-p.headed
			}
			if life == 0 {
				_, err := r.engine.Store.RevokeKey(t.Context(), "default", id.ID, "tester")
				must(t, err)
			}
			open[0].expect(http.StatusOK)
			for _, p := range open[1:] {
				p.expect(http.StatusOK, `"error":{`, "revoked, has expired")
			}
			awaitEnd(t, pid)
			same(t, other.call("echo", "goes on"), "goes on")
		})
	}
}

func TestRevokedKeysRunningReadEndsAtItsClientAndItsServer(t *testing.T) {
	r, server := scripted(t, setup{auth: "keys"})
	c, id := r.newCaller(r.client("/mcp/shop"), "default", 0)
	p := c.session().post(legacyCall(1, "get", "{}"))
	v := server.next()
	_, err := r.engine.Store.RevokeKey(t.Context(), "default", id.ID, "tester")
	must(t, err)
	p.expect(http.StatusOK, `"id":1,"error":{`, "revoked")
	receive(t, v.r.Context().Done())
	same(t, string(r.awaitRows(1)[0].Error), "cancelled")
}

func TestRemovedProfileLosesItsSessionsOnceTheirCallsHaveEnded(t *testing.T) {
	s := setup{child: "sdk", server: "profiles: {few: {}}", drain: time.Minute}
	r, kept := withChild(t, "sdk", s, legacy)
	idle, busy := r.client("/mcp/shop/few").session(), r.client("/mcp/shop/few").session()
	idlePID, busyPID := idle.call("pid", ""), busy.call("pid", "")
	stream, running := idle.do(http.MethodGet, ""), busy.open("await", r.home.Config()+".wake")
	<-stream.headed
	s.server = ""
	must(t, os.WriteFile(r.home.Config(), s.yaml(), 0o600))
	stream.expect(http.StatusOK)
	awaitEnd(t, idlePID)
	must(t, os.WriteFile(r.home.Config()+".wake", nil, 0o600))
	running.expect(http.StatusOK, "woken")
	awaitEnd(t, busyPID)
	same(t, kept.call("echo", "goes on"), "goes on")
}

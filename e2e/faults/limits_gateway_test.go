//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

var gatewayLimits = []limit[*gateway]{
	{
		name: "body", below: 16*mib - 1000, above: 160 * mib, want: [2]string{"", "413"},
		try: func(r *run, g *gateway, n int) string { return r.use(g.visitor, "large", text(n)) },
	},
	{
		name: "seconds for a small body", above: 100, longBelow: 8, waits: true, want: [2]string{"ok", "408"},
		try: notBefore(10*time.Second, slowClients(2000, 0)),
	},
	{
		name: "seconds for 1 MiB", above: 180, longBelow: 16, waits: true, want: [2]string{"ok", "408"},
		try: notBefore(17*time.Second, slowClients(50, mib)),
	},
	{
		name: "large bodies", below: 6, above: 7, longAbove: 80, want: [2]string{"hanging", "503, hanging"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string { return r.hang([]visitor{g.visitor}, n, text(15*mib)).kinds() },
	},
	{
		name: "large bodies of small values", above: 9, longBelow: 6, longAbove: 80, want: [2]string{"hanging", "503, hanging"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string {
			return r.hang([]visitor{g.visitor}, n, wide(1_500_000)).kinds()
		},
	},
	{
		name: "bodies for the full validator", above: 32, longBelow: 8, longAbove: 100, want: [2]string{"ok", "ok"},
		setup: setup{remote: true, pages: reading("last", `"inputSchema":`+offTheFastPath)},
		try: func(r *run, g *gateway, n int) string {
			var got tally
			body := numbers(ifLong(200_000, 20_000)) // a check has 2 s by the clock
			inParallel(n, n, func(int) { got.add(r.use(g.visitor, "last", body), 1) })
			return got.kinds()
		},
	},
	{
		name: "slow checks of one caller", below: 200, above: 1000, want: [2]string{"overtaken", "overtaken"},
		setup: setup{remote: true, oauth: true, pages: reading("last", `"inputSchema":`+exponential)},
		try:   slowChecks,
	},
	{
		name: "requests in a session", above: 4097, longBelow: 4096, longAbove: 15_000, want: [2]string{"4096 hanging", "4096 hanging, %d rate_limited"},
		setup: setup{remote: true},
		try:   func(r *run, g *gateway, n int) string { return r.hang([]visitor{g.visitor}, n, `{}`).String() },
	},
	{
		name: "requests of a key", above: 15_001, longBelow: 15_000, longAbove: 60_000, want: [2]string{"15000 hanging", "%d 503, 15000 hanging"},
		// They hold 450 MiB, which the collector would let double.
		setup: setup{http2: true, env: []string{"GOMEMLIMIT=800MiB"}},
		try:   func(r *run, g *gateway, n int) string { return r.hang(g.overHTTP2(r.t, 10, n), n, `{}`).String() },
	},
	{
		name: "requests of a workspace at a process", above: 3643, longBelow: 3642, longAbove: 15_000, want: [2]string{"3642 hanging", "3642 hanging, %d upstream_unavailable"},
		setup: setup{oauth: true}, try: func(r *run, g *gateway, n int) string { return r.hang(r.subjects(g, 10), n, `{}`).String() },
	},
	{
		name: "processes of a key", above: 48, longBelow: 47, longAbove: 640, want: [2]string{"47 ok", "%d 503, 47 ok"}, // the door has opened one
		try: func(r *run, g *gateway, n int) string { return r.openSessions([]visitor{g.visitor}, n) },
	},
	{
		name: "sessions of a key", above: 1000, longBelow: 999, longAbove: 10_000, want: [2]string{"999 ok", "%d 429, 999 ok"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string { return r.openSessions([]visitor{g.visitor}, n) },
	},
	{
		name: "sessions of a workspace", above: 8890, longBelow: 8889, longAbove: 100_000, want: [2]string{"8889 ok", "%d 503, 8889 ok"},
		setup: setup{remote: true, oauth: true, pages: describedTools(100)},
		try: func(r *run, g *gateway, n int) string {
			visitors := r.subjects(g, 100)
			if *long { // a tool list for each is most of the cost
				return r.openSessions(visitors, n)
			}
			var got tally
			inParallel(n, 8, func(i int) { _, opened := visitors[i%100].newSession(); got.add(opened.outcome(), 1) })
			return got.String()
		},
	},
	{
		name: "result", below: 63 * mib, above: 64 * mib, longAbove: 640 * mib, want: [2]string{"", "too_large"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string { return r.use(g.visitor, "large", ofBytes(n)) },
	},
	{
		name: "unread results", above: 16, longBelow: 8, longAbove: 120, waits: true, want: [2]string{"ok", "ok"}, setup: setup{remote: true}, try: unreadResults,
	},
	{
		name: "unread results of a process", above: 16, longBelow: 8, longAbove: 120, waits: true, want: [2]string{"ok", "ok"}, try: unreadResults,
	},
	{
		name: "unread notifications", below: 400, above: 10_000, longAbove: 200_000, want: [2]string{"all, then the answer", "some, then the answer"},
		setup: setup{pages: reading("chatter", anyInput)}, try: unreadNotifications,
	},
	{
		name: "notifications with no stream", below: 256, above: 257, longAbove: 1_000_000, want: [2]string{"256", "256"},
		setup: setup{pages: reading("chatter", anyInput)}, try: keptNotifications,
	},
	{
		name: "token", below: 11_900, above: 45_000, want: [2]string{"", "401"}, setup: setup{oauth: true}, // before base64
		try: withClaim("padding"),
	},
	{name: "subject", below: 255, above: 10_000, want: [2]string{"", "401"}, setup: setup{oauth: true}, try: withClaim("sub")},
	{
		name: "headers", below: 63 << 10, above: 640 << 10, want: [2]string{"401", "431"},
		try: func(r *run, g *gateway, n int) string {
			stranger := g.visitor
			stranger.key = strings.Repeat("a", n)
			return r.use(stranger, "echo", `{}`)
		},
	},
	{
		name: "approvals of a workspace", above: 1001, longBelow: 1000, longAbove: 5000, want: [2]string{"1000 approval_pending", "1000 approval_pending, %d rate_limited"},
		setup: setup{oauth: true, remote: true, rule: "{tool: fail, approval: {wait: 1ms}}"},
		try:   func(r *run, g *gateway, n int) string { return r.askApproval(r.subjects(g, 50), n) },
	},
}

// slowClients takes a crowd only with -long, since a slow machine cannot
// connect one within the deadline. It gives their outcome, if they share one.
func slowClients(crowd, size int) func(*run, *gateway, int) string {
	return func(r *run, g *gateway, seconds int) string {
		clients := ifLong(crowd, 2)
		return strings.TrimPrefix(slowBodies(clients, size)(r, g, seconds), fmt.Sprint(clients, " "))
	}
}

func TestGatewayLimits(t *testing.T) {
	t.Parallel()
	tryLimits(t, gatewayLimits, cappedGateway)
}

func cappedGateway(r *run, s setup) (*gateway, func()) {
	var flags []string
	var trusting http.RoundTripper
	if s.http2 {
		flags, trusting = testenv.Certificate(r.t)
	}
	g := r.startGateway(flags...)
	if s.http2 {
		g.client.Transport = trusting
	}
	if !g.greet() {
		r.t.Fatal("no answer to initialize")
	}
	capped(r.t, g.pid())
	return g, func() {
		if got := r.use(g.visitor, "echo", `{}`); got != "" && len(r.noted("hung")) == 0 { // calls that hang keep their room
			r.t.Errorf("the next call: %s", got)
		}
		peak := kibibytes(r.t, g.pid(), "VmHWM") >> 10
		g.Kill()
		r.t.Logf("%d MiB, %v", peak, processorTime(g.Cmd.ProcessState))
	}
}

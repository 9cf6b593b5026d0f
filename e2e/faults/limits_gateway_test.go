//go:build linux

package faults

import (
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
)

var gatewayLimits = []limit[*gateway]{
	{
		name: "body", below: 16*mib - 1000, above: 160 * mib, want: [2]string{"", "413"},
		try: func(r *run, g *gateway, n int) string { return r.use(g.visitor, "large", text(n)) },
	},
	{
		name: "seconds for a small body", below: 8, above: 100, costly: true, want: [2]string{"2000 ok", "2000 408"},
		try: slowBodies(2000, 0),
	},
	{
		name: "seconds for 1 MiB", below: 16, above: 180, costly: true, want: [2]string{"50 ok", "50 408"},
		try: slowBodies(50, mib),
	},
	{
		name: "large bodies", below: 8, above: 80, costly: true, want: [2]string{"hanging", "503, hanging"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string { return r.hang([]visitor{g.visitor}, n, text(15*mib)).kinds() },
	},
	{
		name: "large bodies of small values", below: 8, above: 80, costly: true, want: [2]string{"hanging", "503, hanging"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string {
			return r.hang([]visitor{g.visitor}, n, wide(1_500_000)).kinds()
		},
	},
	{
		name: "bodies for the full validator", below: 8, above: 100, costly: true, want: [2]string{"ok", "ok"},
		setup: setup{remote: true, pages: reading("last", `"inputSchema":`+offTheFastPath)},
		try: func(r *run, g *gateway, n int) string {
			var got tally
			inParallel(n, n, func(int) { got.add(r.use(g.visitor, "last", numbers(200_000)), 1) })
			return got.kinds()
		},
	},
	{
		name: "slow checks of one caller", below: 10, above: 1000, want: [2]string{"overtaken", "overtaken"},
		setup: setup{remote: true, oauth: true, pages: reading("last", `"inputSchema":`+exponential)},
		try:   slowChecks,
	},
	{
		name: "requests in a session", below: 4096, above: 15_000, costly: true, want: [2]string{"4096 hanging", "4096 hanging, 10904 rate_limited"},
		setup: setup{remote: true},
		try:   func(r *run, g *gateway, n int) string { return r.hang([]visitor{g.visitor}, n, `{}`).String() },
	},
	{
		name: "requests", below: 20_000, above: 60_000, costly: true, want: [2]string{"20000 hanging", "40000 503, 20000 hanging"},
		// They hold 600 MiB, which the collector would let double.
		setup: setup{http2: true, env: []string{"GOMEMLIMIT=800MiB"}},
		try:   func(r *run, g *gateway, n int) string { return r.hang(g.overHTTP2(r.t, 10, n), n, `{}`).String() },
	},
	{
		name: "requests at a process", below: 4096, above: 15_000, costly: true, want: [2]string{"4096 hanging", "4096 hanging, 10904 upstream_unavailable"},
		setup: setup{oauth: true}, try: func(r *run, g *gateway, n int) string { return r.hang(r.subjects(g, 10), n, `{}`).String() },
	},
	{
		name: "processes", below: 63, above: 640, costly: true, want: [2]string{"63 ok", "577 503, 63 ok"}, // the door has opened one
		try: func(r *run, g *gateway, n int) string { return r.openSessions([]visitor{g.visitor}, n) },
	},
	{
		name: "sessions of a key", below: 999, above: 10_000, costly: true, want: [2]string{"999 ok", "9001 429, 999 ok"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string { return r.openSessions([]visitor{g.visitor}, n) },
	},
	{
		name: "sessions", below: 9999, above: 100_000, costly: true, want: [2]string{"9999 ok", "90001 503, 9999 ok"},
		setup: setup{remote: true, oauth: true, pages: describedTools(100)},
		try:   func(r *run, g *gateway, n int) string { return r.openSessions(r.subjects(g, 100), n) },
	},
	{
		name: "result", below: 63 * mib, above: 640 * mib, costly: true, want: [2]string{"", "too_large"}, setup: setup{remote: true},
		try: func(r *run, g *gateway, n int) string { return r.use(g.visitor, "large", ofBytes(n)) },
	},
	{
		name: "unread results", below: 8, above: 120, costly: true, want: [2]string{"ok", "ok"}, setup: setup{remote: true}, try: unreadResults,
	},
	{
		name: "unread results of a process", below: 8, above: 120, costly: true, want: [2]string{"ok", "ok"}, try: unreadResults,
	},
	{
		name: "unread notifications", below: 400, above: 200_000, costly: true, want: [2]string{"all, then the answer", "some, then the answer"},
		setup: setup{pages: reading("chatter", anyInput)}, try: unreadNotifications,
	},
	{
		name: "notifications with no stream", below: 256, above: 1_000_000, costly: true, want: [2]string{"256", "256"},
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
		name: "approvals of a workspace", below: 1000, above: 5000, costly: true, want: [2]string{"1000 approval_pending", "1000 approval_pending, 4000 rate_limited"},
		setup: setup{oauth: true, remote: true, rule: "{tool: fail, approval: {wait: 1ms}}"},
		try:   func(r *run, g *gateway, n int) string { return r.askApproval(r.subjects(g, 50), n) },
	},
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

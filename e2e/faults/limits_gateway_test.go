//go:build linux

package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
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
		name: "requests in a session", below: 4096, above: 15_000, costly: true, want: [2]string{"4096 hanging", "4096 hanging, 10904 rate_limited"},
		setup: setup{remote: true},
		try:   func(r *run, g *gateway, n int) string { return r.hang([]visitor{g.visitor}, n, `{}`).String() },
	},
	{
		name: "requests", below: 20_000, above: 60_000, costly: true, want: [2]string{"20000 hanging", "40000 503, 20000 hanging"},
		setup: setup{http2: true}, try: func(r *run, g *gateway, n int) string { return r.hang(g.overHTTP2(r.t, 10, n), n, `{}`).String() },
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

// use makes a call, and returns its outcome.
func (r *run) use(v visitor, tool, arguments string) string {
	_, request := r.request(tool, arguments)
	return v.exchange(http.MethodPost, request).outcome()
}

// subjects returns visitors who each have a token of their own, and no session.
func (r *run) subjects(g *gateway, n int) []visitor {
	visitors := make([]visitor, n)
	for i := range visitors {
		visitors[i] = g.visitor
		visitors[i].key, visitors[i].session = r.issuer.Token(r.t, map[string]any{"sub": fmt.Sprint("s", i), "org": "default"}), ""
	}
	return visitors
}

func withClaim(name string) func(*run, *gateway, int) string {
	return func(r *run, g *gateway, n int) string {
		v := g.visitor
		v.key, v.session = r.issuer.Token(r.t, map[string]any{name: strings.Repeat("a", n), "org": "default"}), ""
		return r.use(v, "echo", `{}`)
	}
}

func (r *run) askApproval(visitors []visitor, n int) string {
	var got tally
	inParallel(n, 8, func(i int) { got.add(r.use(visitors[i%len(visitors)], "fail", arguments(fmt.Sprint(i))), 1) })
	return got.String()
}

// describedTools is a page whose definitions are as long as a real server's, about 1 KB each.
func describedTools(n int) string {
	words := strings.Repeat("word-", 20)
	properties := repeat(6, `"p%d":{"type":"string","description":"`+words+`"}`)
	return "[" + repeat(n, `{"name":"t%d","description":"`+words+`","inputSchema":{"type":"object","properties":{`+properties+`}}}`) + "]"
}

// openSessions makes a call in each, so that it has its tool list.
func (r *run) openSessions(visitors []visitor, n int) string {
	var got tally
	inParallel(n, 8, func(i int) {
		if v, opened := visitors[i%len(visitors)].newSession(); v.session == "" {
			got.add(opened.outcome(), 1)
		} else {
			got.add(r.use(v, "echo", `{}`), 1)
		}
	})
	return got.String()
}

// overHTTP2 spreads a number of requests over sessions and connections, since
// a process may have too few descriptors for a connection each.
func (g *gateway) overHTTP2(t *testing.T, sessions, requests int) []visitor {
	const streams = 200
	visitors := make([]visitor, requests/streams)
	for i := range visitors {
		if visitors[i] = visitors[i%sessions]; i < sessions {
			visitors[i], _ = g.newSession()
		}
		conn, err := g.client.Transport.(*http.Transport).NewClientConn(t.Context(), "https", strings.TrimPrefix(g.URL(), "https://"))
		ok(t, err)
		t.Cleanup(func() { conn.Close() })
		visitors[i].client = &http.Client{Transport: conn}
	}
	return visitors
}

// hang makes n calls that the server never answers, and waits until each is
// there or has been refused. They come in waves that fit the listen queue.
func (r *run) hang(visitors []visitor, n int, arguments string) *tally {
	const wave = 1000
	var refused, got tally
	var callers sync.WaitGroup
	r.t.Cleanup(callers.Wait)
	_, request := r.request("hang", arguments)
	for i := range n {
		callers.Go(func() { refused.add(visitors[i%len(visitors)].exchange(http.MethodPost, request).outcome(), 1) })
		if sent := i + 1; sent%wave == 0 || sent == n {
			testenv.Eventually(r.t, "the calls have arrived", func() bool { return refused.size()+len(r.noted("hung")) >= sent })
		}
	}
	refused.mu.Lock()
	defer refused.mu.Unlock()
	for outcome, count := range refused.counts {
		got.add(outcome, count)
	}
	got.add("hanging", len(r.noted("hung")))
	return &got
}

// slowBodies has many clients send a body, whose last byte takes some seconds.
func slowBodies(clients, size int) func(*run, *gateway, int) string {
	return func(r *run, g *gateway, seconds int) string {
		var got tally
		_, request := r.request("large", text(size))
		inParallel(clients, clients, func(int) {
			got.add(readReply(g.request(http.MethodPost, lateEnd(r.t, request, time.Duration(seconds)*time.Second))).outcome(), 1)
		})
		return got.String()
	}
}

func lateEnd(t *testing.T, body string, delay time.Duration) io.Reader {
	end, writer := io.Pipe()
	timer := time.AfterFunc(delay, func() { writer.Close() })
	t.Cleanup(func() { timer.Stop(); writer.Close() })
	return io.MultiReader(strings.NewReader(body), end)
}

// unreadResults asks for n large results, and reads none for ten seconds.
func unreadResults(r *run, g *gateway, n int) string {
	var got tally
	start := time.Now().Add(10 * time.Second)
	inParallel(n, n, func(int) {
		_, request := r.request("large", ofBytes(15*mib))
		response, err := g.request(http.MethodPost, strings.NewReader(request))
		time.Sleep(time.Until(start))
		got.add(readReply(response, err).outcome(), 1)
	})
	return got.kinds()
}

const notification = "notifications/message"

// unreadNotifications has the server send n of 10 KB, before its caller reads any.
func unreadNotifications(r *run, g *gateway, n int) string {
	_, request := r.request("chatter", fmt.Sprintf(`{"mark":"said","bytes":10000,"times":%d}`, n))
	response, err := g.request(http.MethodPost, strings.NewReader(request))
	testenv.Eventually(r.t, "the server has said it all", func() bool { return len(r.noted("changes")) > 0 })
	got, share := readReply(response, err), "some"
	if strings.Count(got.body, notification) == n {
		share = "all"
	}
	if got.outcome() != "" {
		return share + ", then " + got.outcome()
	}
	return share + ", then the answer"
}

// keptNotifications has the server send n to a caller that takes no stream, and
// counts those that the next stream brings.
func keptNotifications(r *run, g *gateway, n int) string {
	plain := g.visitor
	plain.client = &http.Client{Transport: jsonOnly{g.client.Transport}}
	if got := r.use(plain, "chatter", fmt.Sprintf(`{"bytes":1000,"times":%d}`, n)); got != "" {
		return got
	}
	_, request := r.request("echo", `{}`)
	return fmt.Sprint(strings.Count(g.exchange(http.MethodPost, request).body, notification))
}

type jsonOnly struct{ http.RoundTripper }

func (j jsonOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Accept", "application/json")
	return j.RoundTripper.RoundTrip(r)
}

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

// slowChecks says whether a large call overtakes another caller's n slow ones.
func slowChecks(r *run, g *gateway, n int) string {
	visitors := r.subjects(g, 2)
	slow := fmt.Sprintf(`{"a":%q,"b":%s}`, strings.Repeat("a", 1000), text(33<<10))
	var got tally
	var busy sync.WaitGroup
	r.t.Cleanup(busy.Wait) // they end with the gateway
	busy.Go(func() { inParallel(n, n, func(int) { got.add(r.use(visitors[0], "last", slow), 1) }) })
	testenv.Eventually(r.t, "the first is checked", func() bool { return got.size() > 0 })
	if failure := r.use(visitors[1], "echo", text(40<<10)); failure != "" || got.size() > n/2 {
		return fmt.Sprintf("%q after %v", failure, &got)
	}
	return "overtaken"
}

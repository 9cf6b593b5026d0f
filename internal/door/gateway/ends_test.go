package gateway_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/internal/wire"
)

const (
	tools = `{"tools":[{"name":"get","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{"id":{"type":"integer"}}}},` +
		`{"name":"delete","annotations":{"destructiveHint":true},"inputSchema":{"type":"object","properties":{"id":{"type":"integer","x-mcp-header":"Id"}}}}]}`
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","clientInfo":{"name":"tester"}}}`
	listTools  = `{"jsonrpc":"2.0","id":"l","method":"tools/list"}`
)

func legacyCall(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func modernCall(id int, tool, arguments string) string {
	return legacyCall(id, tool, arguments+","+modernMeta)
}

func result[ID int | wire.ID](id ID, text string) string {
	spelt := fmt.Sprint(id)
	if raw, ok := any(id).(wire.ID); ok {
		spelt = string(raw)
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, spelt, text)
}

// script is a server that shakes hands and lists tools by itself, and hands the
// test every other request.
type script struct {
	*httptest.Server
	t        *testing.T
	visits   chan *visit
	sessions atomic.Int64
	listings atomic.Int64
}

// visit is a request that waits for the test to answer it.
type visit struct {
	wire.Frame
	r    *http.Request
	w    http.ResponseWriter
	done chan struct{}

	mu sync.Mutex // guards w, which is a recorder once the handler has returned
}

func newScript(t *testing.T) *script {
	s := &script{t: t, visits: make(chan *visit, 100)}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	v := &visit{Frame: wire.Split(body), r: r, w: w, done: make(chan struct{})}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case v.Method == wire.MethodInitialize:
		w.Header().Set(wire.HeaderSession, fmt.Sprint("s", s.sessions.Add(1)))
		_, _ = w.Write(wire.Result(v.ID, []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`)).Raw)
	case v.Method == wire.MethodList:
		s.listings.Add(1)
		_, _ = w.Write(wire.Result(v.ID, []byte(tools)).Raw)
	case v.Method == "ping":
		_, _ = w.Write(wire.Result(v.ID, []byte("{}")).Raw)
	case r.Method == http.MethodDelete, v.Method != "" && v.ID == nil:
		s.visits <- v
		w.WriteHeader(http.StatusAccepted)
	default:
		s.visits <- v
		select {
		case <-v.done:
		case <-r.Context().Done():
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.w = httptest.NewRecorder()
	}
}

func (s *script) next() *visit { s.t.Helper(); return receive(s.t, s.visits) }

func (s *script) expectNothing() {
	s.t.Helper()
	for len(s.visits) > 0 {
		if v := <-s.visits; v.r.Method != http.MethodDelete {
			s.t.Fatalf("the server got %s", v.Raw)
		}
	}
}

func (v *visit) reply(status int, body string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.w.WriteHeader(status)
	_, _ = io.WriteString(v.w, body)
	close(v.done)
}

func (v *visit) stream(events string) *visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(v.w, events)
	_ = http.NewResponseController(v.w).Flush()
	return v
}

func (v *visit) end() { close(v.done) }

// client sends raw messages, with the headers that a real one would add.
type client struct {
	t      testing.TB
	url    string
	header http.Header
}

func (r *rig) client(path string) client { return client{r.t, r.url + path, http.Header{}} }

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) as(secret string) client { return c.with("Authorization", "Bearer "+secret) }

func (c client) session() client {
	c.t.Helper()
	p := c.post(initialize)
	p.expect(http.StatusOK)
	return c.with(wire.HeaderSession, p.resp.Header.Get(wire.HeaderSession))
}

// response is a request that has been sent.
type response struct {
	t      testing.TB
	hangUp func()
	headed chan struct{}
	resp   *http.Response
	err    error
	events *wire.EventReader
}

func (c client) post(body string) *response { return c.do(http.MethodPost, body) }

func (c client) do(method, body string) *response {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	req, _ := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	wire.Mirror(req.Header, wire.Split([]byte(body)), nil)
	maps.Copy(req.Header, c.header)
	req.Host = c.header.Get("Host")
	p := &response{t: c.t, hangUp: cancel, headed: make(chan struct{})}
	go func() {
		defer close(p.headed)
		p.resp, p.err = http.DefaultClient.Do(req) //nolint:bodyclose // it ends with the test's context
	}()
	return p
}

func (p *response) head() *http.Response {
	p.t.Helper()
	<-p.headed
	must(p.t, p.err)
	return p.resp
}

// expect reads the reply to its end, checks that it holds each part, and returns it.
func (p *response) expect(status int, parts ...string) string {
	p.t.Helper()
	p.head() //nolint:bodyclose // read to its end
	body, err := io.ReadAll(p.resp.Body)
	must(p.t, err)
	if p.resp.StatusCode != status {
		p.t.Fatalf("status %d, want %d: %.500s", p.resp.StatusCode, status, body)
	}
	for _, part := range parts {
		if !strings.Contains(string(body), part) {
			p.t.Fatalf("no %s in %.1000s", part, body)
		}
	}
	return string(body)
}

func (p *response) event() string {
	p.t.Helper()
	if p.events == nil {
		p.events = wire.NewEventReader(p.head().Body) //nolint:bodyclose // it ends with the test's context
	}
	e, err := p.events.Next()
	must(p.t, err)
	return string(e.Raw)
}

func same(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %.500q\nwant %.500q", got, want)
	}
}

func holds(t testing.TB, text, part string, want bool) {
	t.Helper()
	if strings.Contains(text, part) != want {
		t.Fatalf("%q in %.1000q: want %v", part, text, want)
	}
}

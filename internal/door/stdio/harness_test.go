package stdio_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/door/stdio"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/upstream"
	"github.com/decklog/decklog/internal/wire"
)

// patience is how long a test waits for something that should happen at once.
const patience = 30 * time.Second

const (
	getTool    = `{"name":"get","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{"id":{"type":"integer"},"tags":{"type":"array"}}}}`
	deleteTool = `{"name":"delete","annotations":{"destructiveHint":true},"inputSchema":{"type":"object"}}`
	modernMeta = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
)

// wiring is a relay on a real engine, with the test at both of its ends.
type wiring struct {
	t              *testing.T
	home           home.Home
	engine         *engine.Engine
	client, server *end
	stderr         testenv.Buffer
	stop           func() // ends the relay and the engine, once

	mu       sync.Mutex
	pages    []string // the results of tools/list, by cursor; none means an error
	listings []string // the params of each tools/list that decklog sent
}

type setup struct {
	home     home.Home // a new one unless set
	config   string
	origin   string
	readOnly bool
	// storeFails says that closing may fail, for the store cannot take the rows.
	storeFails bool
}

func connect(t *testing.T, s setup) *wiring {
	t.Helper()
	if s.home.Dir == "" {
		s.home.Dir = t.TempDir()
	}
	w := &wiring{t: t, home: s.home}
	w.offer(getTool, deleteTool)
	w.configure(s.config)
	cfg, err := config.Load(s.home.Config())
	must(t, err)
	log := engine.NewLog(&w.stderr)
	w.engine, err = engine.Open(engine.Options{Home: s.home, Config: cfg, Workspaces: []string{"default"}, Log: log})
	must(t, err)

	var in, fromServer *io.PipeReader
	var out, toServer *io.PipeWriter
	w.client, in, out = newEnd(t, nil)
	w.server, fromServer, toServer = newEnd(t, w.answerListing)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer out.Close()
		stdio.Stdio{
			Guard: w.engine.Guard, In: in, Out: out, Log: log,
			Dial: func(to upstream.Receiver) upstream.Conn {
				return upstream.Stdio{Stderr: &w.stderr, Log: log}.Connect(pipes{fromServer, toServer}, to)
			},
			Caller: guard.Caller{User: "tester", Scopes: call.AllScopes, ReadOnly: s.readOnly},
			Server: guard.Upstream{Workspace: "default", Fallback: "shop", Origin: s.origin},
		}.Run(ctx)
	}()
	w.stop = sync.OnceFunc(func() {
		cancel()
		<-done
		in.Close()
		if err := w.engine.Close(); !s.storeFails {
			must(t, err)
		}
	})
	t.Cleanup(w.stop)
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *wiring) configure(yaml string) {
	must(w.t, os.WriteFile(w.home.Config(), []byte(yaml), 0o600))
}

// offer sets the tools that the server lists.
func (w *wiring) offer(tools ...string) { w.offerPages(`{"tools":[` + strings.Join(tools, ",") + `]}`) }

func (w *wiring) offerPages(pages ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pages = pages
}

func (w *wiring) listed() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.listings)
}

// answerListing answers decklog's own tools/list. A cursor leads to the second page.
func (w *wiring) answerListing(f wire.Frame) (answer []byte) {
	if f.Method != wire.MethodList || !bytes.HasPrefix(f.ID, []byte(`"decklog-`)) {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listings = append(w.listings, string(f.Params))
	switch {
	case w.pages == nil:
		return wire.Error(f.ID, -32601, "no such method").Raw
	case wire.Get(f.Params, "cursor") != nil:
		return wire.Result(f.ID, []byte(w.pages[1])).Raw
	}
	return wire.Result(f.ID, []byte(w.pages[0])).Raw
}

// passes sends a line from one end, and checks that the other gets those bytes.
func (w *wiring) passes(from *end, line string) {
	w.t.Helper()
	to := w.server
	if from == w.server {
		to = w.client
	}
	from.send(line)
	if got := to.next(); got != line {
		w.t.Fatalf("sent %.300s\ngot  %.300s", line, got)
	}
}

// runs checks that a call reaches the server, and its result the client.
func (w *wiring) runs(id int, tool, arguments string) {
	w.t.Helper()
	w.passes(w.client, toolCall(id, tool, arguments))
	w.passes(w.server, result(id, `{"content":[]}`))
}

// refuses checks that a call is answered with a code, and returns the answer.
func (w *wiring) refuses(id int, tool, arguments, code string) string {
	w.t.Helper()
	w.client.send(toolCall(id, tool, arguments))
	return w.client.expect(fmt.Sprintf(`"id":%d,`, id), `"error":"`+code+`"`)
}

// quiet checks that neither end has been sent anything, by passing a marker each way.
func (w *wiring) quiet() {
	w.t.Helper()
	w.passes(w.client, `{"jsonrpc":"2.0","method":"notifications/marker"}`)
	w.passes(w.server, `{"jsonrpc":"2.0","method":"notifications/marker"}`)
}

func (w *wiring) handshake(revision string) {
	w.t.Helper()
	w.passes(w.client, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientInfo":{"name":"agent"}}}`)
	w.passes(w.server, result(0, `{"protocolVersion":"`+revision+`","capabilities":{"logging":{}},"serverInfo":{"name":"books"}}`))
}

func (w *wiring) stored() *store.Store {
	w.stop()
	s, err := store.Open(w.home.Database())
	must(w.t, err)
	w.t.Cleanup(func() { s.Close() })
	return s
}

// rows ends the connection and returns its home's rows, oldest first.
func (w *wiring) rows() (rows []*calllog.Row) {
	w.t.Helper()
	for row, err := range w.stored().EachCall(w.t.Context(), calllog.Filter{Workspace: "default"}, store.Page{OldestFirst: true, Bodies: true}) {
		must(w.t, err)
		rows = append(rows, row)
	}
	return rows
}

// expectRows checks each row as "tool error warnings…", with "ok" for no error.
func (w *wiring) expectRows(want ...string) []*calllog.Row {
	w.t.Helper()
	rows := w.rows()
	var got []string
	for _, row := range rows {
		words := []string{row.Tool, string(row.Error)}
		if row.OK() {
			words[1] = "ok"
		}
		for _, warning := range row.Warnings {
			words = append(words, string(warning))
		}
		got = append(got, strings.Join(words, " "))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("rows are %q\nwant     %q", got, want)
	}
	return rows
}

// expectTrail checks a call's audit entries as "kind" or "kind outcome".
func (w *wiring) expectTrail(row *calllog.Row, want ...string) []audit.Entry {
	w.t.Helper()
	entries, err := w.stored().EntriesOfCall(w.t.Context(), "default", row.ID)
	must(w.t, err)
	var got []string
	for _, e := range entries {
		got = append(got, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Outcome)))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the trail has %q, want %q", got, want)
	}
	return entries
}

func toolCall[ID int | string](id ID, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func result[ID int | string](id ID, value string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":%s}`, id, value)
}

// end is the client or the server.
type end struct {
	t     *testing.T
	w     *io.PipeWriter
	lines chan string
}

// newEnd also returns the relay's side. intercept may answer a frame unseen.
func newEnd(t *testing.T, intercept func(wire.Frame) []byte) (*end, *io.PipeReader, *io.PipeWriter) {
	relayReads, w := io.Pipe()
	r, relayWrites := io.Pipe()
	e := &end{t: t, w: w, lines: make(chan string, 20_000)}
	go func() {
		defer close(e.lines)
		for lines := bufio.NewReader(r); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if intercept != nil {
				if answer := intercept(wire.Split([]byte(line))); answer != nil {
					e.send(string(answer))
					continue
				}
			}
			e.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return e, relayReads, relayWrites
}

func (e *end) send(lines ...string) {
	_, _ = io.WriteString(e.w, strings.Join(lines, "\n")+"\n") // a lost line shows as a missing answer
}

func (e *end) next() string {
	e.t.Helper()
	select {
	case line, ok := <-e.lines:
		if !ok {
			return "EOF"
		}
		return line
	case <-time.After(patience):
		e.t.Fatal("no line came")
		return ""
	}
}

// expect returns the next line, which must hold every part.
func (e *end) expect(parts ...string) string {
	e.t.Helper()
	line := e.next()
	for _, part := range parts {
		if !strings.Contains(line, part) {
			e.t.Fatalf("got %.600s\nwant it to hold %s", line, part)
		}
	}
	return line
}

type pipes struct {
	*io.PipeReader
	*io.PipeWriter
}

func (pipes) Close() error { return nil }

func (p pipes) Stop(context.Context) int {
	p.PipeReader.Close()
	p.PipeWriter.Close()
	return 0
}

func setPaused(t *testing.T, w *wiring, paused bool) {
	t.Helper()
	set := w.engine.Store.Resume
	if paused {
		set = w.engine.Store.Pause
	}
	_, _, err := set(t.Context(), "default", "", "operator")
	must(t, err)
}

func pinAll(t *testing.T, w *wiring) {
	t.Helper()
	_, err := w.engine.Store.PinTools(t.Context(), "default", "", nil, "operator")
	must(t, err)
}

// Package onwire takes servers that misbehave in known ways through every door.
package onwire

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/wire"
)

const (
	process, streamable, older = "process", "streamable", "sse"

	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
	tools      = `{"tools":[{"name":"get","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object"}},{"name":"delete","inputSchema":{"type":"object"}}]}`
)

var everyUpstream, overHTTP = []string{process, streamable, older}, []string{streamable, older}

// As a stdio server, the test binary joins its stdin and stdout to the test that started decklog.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "connect" {
		os.Exit(m.Run())
	}
	conn, err := net.Dial("tcp", os.Args[2])
	if err != nil {
		os.Exit(1)
	}
	go func() { _, _ = io.Copy(conn, os.Stdin); os.Exit(0) }()
	_, _ = io.Copy(os.Stdout, conn)
}

// server shakes hands and lists tools by itself, on any transport.
type server struct {
	// call answers a call by say, which sends one message. It echoes the arguments unless set.
	call func(f wire.Frame, say func(string))
	// front sees each HTTP request first, and reports whether it has answered it.
	front    func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool
	preamble string // printed by a process before its first frame
	tls      bool

	kind       string
	http       *httptest.Server
	handshakes atomic.Int32
	responses  chan wire.Frame // the client's
	streams    sync.Map        // of the older transport, by session: func(string)
}

func result(id wire.ID, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, id, text)
}

func (s *server) handle(f wire.Frame, say func(string)) {
	switch {
	case f.Method == wire.MethodInitialize:
		s.handshakes.Add(1)
		say(string(wire.Result(f.ID, []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"shop"}}`)).Raw))
	case f.Method == wire.MethodList:
		say(string(wire.Result(f.ID, []byte(tools)).Raw))
	case f.Method == wire.MethodCall && s.call != nil:
		s.call(f, say)
	case f.IsRequest():
		say(result(f.ID, "done"))
	case f.IsResponse():
		s.responses <- f
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f := wire.Split(body)
	var writing sync.Mutex
	say := func(message string) {
		writing.Lock()
		defer writing.Unlock()
		if r.Context().Err() == nil {
			w.Header().Set("Content-Type", wire.TypeEvents)
			fmt.Fprintf(w, "data: %s\n\n", message)
			_ = http.NewResponseController(w).Flush()
		}
	}
	stream, hasStream := s.streams.Load(r.URL.Query().Get("session"))
	switch {
	case s.front != nil && s.front(w, r, f):
	case s.kind == older && r.Method == http.MethodGet:
		id := fmt.Sprintf("%p", r)
		s.streams.Store(id, say)
		say("/messages?session=" + id + "\nevent: endpoint")
		<-r.Context().Done()
		writing.Lock() // so that no write is under way
		defer writing.Unlock()
	case hasStream:
		w.WriteHeader(http.StatusAccepted)
		go s.handle(f, stream.(func(string)))
	case s.kind == older || r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !f.IsRequest():
		s.handle(f, say)
		w.WriteHeader(http.StatusAccepted)
	default:
		if f.Method == wire.MethodInitialize {
			w.Header().Set(wire.HeaderSession, fmt.Sprint("s", s.handshakes.Load()+1))
		}
		s.handle(f, say)
	}
}

// start returns the server as "decklog run" and as the gateway's configuration name it.
func (s *server) start(t *testing.T, kind string) (args []string, entry string) {
	s.kind, s.responses = kind, make(chan wire.Frame, 10)
	if kind != process {
		s.http = httptest.NewUnstartedServer(s)
		if s.tls {
			s.http.StartTLS()
		} else {
			s.http.Start()
		}
		t.Cleanup(s.http.Close)
		return []string{"--url", s.http.URL + "/mcp"}, fmt.Sprintf("{url: %q}", s.http.URL+"/mcp")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.servePipe(conn)
		}
	}()
	address := listener.Addr().String()
	return []string{"--", os.Args[0], "connect", address}, fmt.Sprintf("{command: [%q, connect, %q]}", os.Args[0], address)
}

func (s *server) servePipe(conn net.Conn) {
	defer conn.Close()
	fmt.Fprint(conn, s.preamble)
	lines := wire.NewLineReader(conn)
	for line, err := lines.Next(); err == nil; line, err = lines.Next() {
		go s.handle(wire.Split(line.Data), func(message string) { fmt.Fprintln(conn, message) })
	}
}

// client is a client of either door that has not yet shaken hands.
type client struct {
	*testing.T
	home *rig.Home
	send func(message string)
	got  chan wire.Frame
	stop func()

	gateway *rig.Server // nil behind the wrapper
	session atomic.Pointer[string]
}

// eachPair runs a test for each door and each of these upstreams.
func eachPair(t *testing.T, kinds []string, rules string, script func(*server), test func(*client, *server)) {
	t.Parallel()
	for _, kind := range kinds {
		for _, door := range []string{"wrapper", "gateway"} {
			t.Run(door+"/"+kind, func(t *testing.T) {
				t.Parallel()
				s := new(server)
				script(s)
				args, entry := s.start(t, kind)
				home := rig.NewHome(t, fmt.Sprintf("auth: none\nrules: [%s]\nservers: {shop: %s}\n", rules, entry))
				if door == "gateway" {
					test(overGateway(t, home, home.Serve()), s)
				} else {
					test(overWrapper(t, home, args), s)
				}
			})
		}
	}
}

func overWrapper(t *testing.T, home *rig.Home, args []string) *client {
	c := &client{T: t, home: home, got: make(chan wire.Frame, 100)}
	cmd := home.Command(append([]string{"run"}, args...)...)
	out, outEnd := io.Pipe()
	in, _ := cmd.StdinPipe()
	cmd.Stdout, cmd.Stderr = outEnd, t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		lines := wire.NewLineReader(out)
		for line, err := lines.Next(); err == nil; line, err = lines.Next() {
			c.got <- wire.Split(line.Data)
		}
	}()
	c.send = func(message string) { fmt.Fprintln(in, message) }
	c.stop = sync.OnceFunc(func() { in.Close(); _ = cmd.Wait(); outEnd.Close() })
	t.Cleanup(c.stop)
	return c
}

func overGateway(t *testing.T, home *rig.Home, gateway *rig.Server) *client {
	c := &client{T: t, home: home, got: make(chan wire.Frame, 100), gateway: gateway, stop: gateway.Stop}
	c.send = func(message string) {
		if wire.Split([]byte(message)).IsRequest() {
			go c.post(message)
		} else {
			c.post(message)
		}
	}
	return c
}

func (c *client) request(method, body string) (*http.Response, error) {
	r, _ := http.NewRequestWithContext(c.Context(), method, c.gateway.URL()+"/mcp/shop", strings.NewReader(body))
	r.Header = http.Header{"Content-Type": {wire.TypeJSON}, "Accept": {wire.TypeJSON + ", " + wire.TypeEvents}}
	if id := c.session.Load(); id != nil {
		r.Header.Set(wire.HeaderSession, *id)
	}
	return http.DefaultClient.Do(r)
}

// post hands on a comment as a frame whose method is ":".
func (c *client) post(message string) {
	response, err := c.request(http.MethodPost, message)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if id := response.Header.Get(wire.HeaderSession); id != "" {
		c.session.Store(&id)
	}
	if response.Header.Get("Content-Type") != wire.TypeEvents {
		if body, _ := io.ReadAll(response.Body); len(body) > 0 {
			c.got <- wire.Split(body)
		}
		return
	}
	events := wire.NewEventReader(response.Body)
	for e, err := events.Next(); err == nil; e, err = events.Next() {
		if e.IsMessage() {
			c.got <- wire.Split(e.Data)
		} else {
			c.got <- wire.Frame{Method: ":"}
		}
	}
}

func await[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(rig.Patience):
		t.Fatal("nothing came")
	}
	return v
}

// expect returns the next message but for comments, which must hold each part.
func (c *client) expect(parts ...string) wire.Frame {
	c.Helper()
	f := await(c.T, c.got)
	for f.Method == ":" {
		f = await(c.T, c.got)
	}
	for _, part := range parts {
		if !bytes.Contains(f.Raw, []byte(part)) {
			c.Fatalf("no %s in %s", part, f.Raw)
		}
	}
	return f
}

func (c *client) greet() *client {
	c.Helper()
	c.send(initialize)
	c.expect(`"protocolVersion"`)
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func toolCall(tool string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"` + tool + `"}}`
}

func (c *client) call(tool string, parts ...string) wire.Frame {
	c.Helper()
	c.send(toolCall(tool))
	return c.expect(append(parts, `"id":7,`)...)
}

type row struct {
	Error      string
	HTTPStatus int `json:"http_status"`
}

// lastRow stops decklog, and returns the last row and the outcome in the trail, if any.
func (c *client) lastRow() (last row, outcome string) {
	c.Helper()
	c.stop()
	rows := rig.Lines[row](c.T, c.home.Run("export"))
	if len(rows) == 0 {
		c.Fatal("there is no row")
	}
	for _, e := range c.home.Trail() {
		if e.Kind == "outcome" {
			outcome = e.Outcome
		}
	}
	return rows[len(rows)-1], outcome
}

package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/console/httpserver"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/door/gateway"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/testenv"
)

// patience is how long a test waits for something that should happen at once.
const patience = 30 * time.Second

// rig is an HTTP server with a gateway on a real engine.
type rig struct {
	t       testing.TB
	url     string
	home    home.Home
	engine  *engine.Engine
	gateway *gateway.Gateway
	stderr  testenv.Buffer
	stop    func() // drains, and closes the engine, once
}

type setup struct {
	upstream string // the URL of the server "shop"
	child    string // or the kind of process that it is
	server   string // more of its keys, in flow style
	config   string
	auth     string // none unless set
	options  gateway.Options
	drain    time.Duration
	readWait time.Duration
}

func (s setup) yaml() []byte {
	where := fmt.Sprintf("url: %q", s.upstream)
	if s.child != "" {
		where = fmt.Sprintf("command: [%q], env: {GATEWAY_TEST_CHILD: %s, GORACE: atexit_sleep_ms=0}", os.Args[0], s.child)
	}
	return fmt.Appendf(nil, "auth: %s\nservers:\n  shop: {%s, %s}\n%s\n", cmp.Or(s.auth, "none"), where, s.server, s.config)
}

func start(t testing.TB, s setup) *rig {
	t.Helper()
	r := &rig{t: t, home: home.Home{Dir: t.TempDir()}}
	must(t, os.WriteFile(r.home.Config(), s.yaml(), 0o600))
	cfg, err := config.Load(r.home.Config())
	must(t, err)
	r.engine, err = engine.Open(engine.Options{Home: r.home, Config: cfg, Log: engine.NewLog(&r.stderr), Metrics: true})
	must(t, err)
	must(t, r.engine.Store.Ready(t.Context()))
	server, err := httpserver.Listen(httpserver.Address{Listen: "127.0.0.1:0"})
	must(t, err)
	r.url = server.URL()

	o := s.options
	o.Guard, o.Gate, o.LogTools = r.engine.Guard, access.NewGate(cfg.Auth, r.engine), logtools.For(r.engine)
	o.Drain, o.Stderr, o.Descriptors = s.drain, &r.stderr, server.Descriptors()
	g, mux := gateway.New(o), http.NewServeMux()
	g.Mount(mux)
	r.engine.OnReload(g.Configure)
	if s.readWait > 0 {
		mux = withReadWait(s.readWait, mux)
	}
	r.gateway = g
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() {
		served <- server.Serve(ctx, httpserver.Service{Mux: mux, Ready: r.engine.Store.Ready, Drain: g.Close, Log: o.Guard.Log})
	}()
	r.stop = sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		err := <-served
		o.Gate.Close()
		if err = cmp.Or(err, r.engine.Close()); err != nil || strings.Contains(r.stderr.String(), "panic") {
			t.Errorf("stop: %v\n%s", err, r.stderr.String())
		}
	})
	t.Cleanup(r.stop)
	return r
}

// withReadWait stands in for a server with a shorter read timeout.
func withReadWait(wait time.Duration, next http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(wait))
		next.ServeHTTP(w, r)
	})
	return mux
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t testing.TB, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return v
}

func (r *rig) key(workspace string, scopes call.Scopes) string {
	r.t.Helper()
	k, secret := access.NewKey(workspace, "agent", scopes, 0)
	must(r.t, r.engine.Store.CreateKey(r.t.Context(), k, "tester"))
	return secret
}

// pending waits for an approval to be opened.
func (r *rig) pending() (id string) {
	r.t.Helper()
	testenv.Eventually(r.t, "an approval", func() bool {
		list, _ := r.engine.Guard.Approvals.List(r.t.Context(), approval.Filter{Workspace: "default"})
		if len(list) > 0 {
			id = list[0].ID
		}
		return id != ""
	})
	return id
}

func (r *rig) decide(id string, approve bool) {
	r.t.Helper()
	_, err := r.engine.Guard.Approvals.Decide(r.t.Context(), "default", id, approval.Decision{Approve: approve, By: "tester"})
	must(r.t, err)
}

func rowsIn(t testing.TB, s *store.Store) (rows []*calllog.Row) {
	t.Helper()
	for row, err := range s.EachCall(t.Context(), calllog.Filter{Workspace: "default"}, store.Page{OldestFirst: true, Bodies: true}) {
		must(t, err)
		rows = append(rows, row)
	}
	return rows
}

func (r *rig) awaitRows(n int) []*calllog.Row {
	r.t.Helper()
	testenv.Eventually(r.t, "the rows", func() bool { return len(rowsIn(r.t, r.engine.Store)) >= n })
	return rowsIn(r.t, r.engine.Store)
}

// expectRows stops the gateway, and checks each row as "tool outcome status".
func (r *rig) expectRows(want ...string) []*calllog.Row {
	r.t.Helper()
	r.stop()
	return expectRowsIn(r.t, r.home, want...)
}

func expectRowsIn(t testing.TB, h home.Home, want ...string) []*calllog.Row {
	t.Helper()
	s, err := store.Open(h.Database())
	must(t, err)
	defer s.Close()
	rows := rowsIn(t, s)
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprint(row.Tool, " ", cmp.Or(row.Error, "ok"), " ", row.HTTPStatus))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("rows are %q\nwant     %q", got, want)
	}
	return rows
}

// awaitTrail waits for a call's audit entries to be these, as "kind tool outcome".
func (r *rig) awaitTrail(row *calllog.Row, want ...string) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint(want), func() bool {
		entries, err := r.engine.Store.EntriesOfCall(r.t.Context(), "default", row.ID)
		must(r.t, err)
		var got []string
		for _, e := range entries {
			got = append(got, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Tool, " ", e.Outcome)))
		}
		return slices.Equal(got, want)
	})
}

package inproc

import (
	"cmp"
	"context"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/recent"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// maxViews is small because a view grows with its list, and is cheap to make again.
const maxViews = 256

// Peer is what an SDK knows about the sender of a request.
type Peer struct {
	Header   http.Header // nil off HTTP
	Subject  string      // whom the SDK itself has authenticated
	Session  string      // the SDK's id, which is never stored
	Client   string
	Revision wire.Revision
	Window   guard.Window
	List     guard.Lister // lists the tools as this peer sees them; its params hold only a cursor
}

// Door guards one MCP server.
type Door struct {
	host  *Host
	name  string
	views recent.Map[connection, *view]
}

// view is the tool list of one connection: both SDKs let it differ by caller
// and by session.
type view struct {
	*guard.Server
	list atomic.Pointer[guard.Lister] // of the newest request, whose credential is fresh
}

// page runs the program's own code on a goroutine of ours, where nothing of the
// program's could catch a panic.
func (v *view) page(ctx context.Context, params []byte) (result []byte, err error) {
	defer recoverAs(&err, "tools/list")
	return (*v.list.Load())(ctx, params)
}

// Install has attach put a door in front of a server, unless h has one there: a
// second would record, count and hold each call again.
func Install[S any](h *Host, server *S, declaredName func(*S) string, attach func(*S, *Door)) {
	if h == nil || h.engine == nil {
		panic("decklog: Install needs a Guard from decklog.Open: check the error that Open returned")
	}
	key := weak.Make(server) // a program may make a server for each request
	once, _ := h.installed.LoadOrStore(key, new(sync.Once))
	once.(*sync.Once).Do(func() {
		runtime.AddCleanup(server, h.installed.Delete, any(key))
		attach(server, h.NewDoor(declaredName(server)))
	})
}

// NewDoor returns the door of a server that declares this name.
func (h *Host) NewDoor(declared string) *Door {
	d := &Door{host: h, name: cmp.Or(h.options.Name, redact.Label(declared), h.program)}
	d.views.Limit = maxViews
	return d
}

// Do guards a call.
func (d *Door) Do(ctx context.Context, peer Peer, p Params, h guard.Handler) guard.Outcome {
	return d.host.runner.Do(ctx, d.describe(ctx, peer, p), h)
}

// Overhear records a call that the SDK has turned down by itself.
func (d *Door) Overhear(ctx context.Context, peer Peer, p Params, response wire.Frame) guard.Outcome {
	return d.host.runner.Overhear(ctx, d.describe(ctx, peer, p), response)
}

// BindTask binds a task to the caller of the tool that the SDK runs inside it.
func (d *Door) BindTask(ctx context.Context, peer Peer, tool, id string) {
	d.host.runner.BindTask(d.describe(ctx, peer, Params{Name: tool}), id)
}

// Show returns the response to a request that is not a call, as the peer may see it.
func (d *Door) Show(ctx context.Context, peer Peer, method string, response wire.Frame) wire.Frame {
	return d.host.guard.Show(d.describe(ctx, peer, Params{}), method, response)
}

// Listed learns from the answer to a client's tools/list.
func (d *Door) Listed(ctx context.Context, peer Peer, cursor string, result []byte) {
	_, conn := d.host.identify(ctx, d.name, peer)
	d.host.runner.Observe(d.view(conn, peer.List), wire.Set(nil, "cursor", wire.Quote(cursor)), result, time.Now())
}

// ListChanged notes the server's word that its tools have changed.
func (d *Door) ListChanged() { d.views.Each(func(v *view) { v.ListChanged() }) }

// SetLevel notes the logs that a legacy client has asked for.
func (d *Door) SetLevel(ctx context.Context, peer Peer, level string) {
	_, conn := d.host.identify(ctx, d.name, peer)
	d.host.session(conn).level.Store(int64(wire.ParseLevel(level)))
}

// Notifies reports whether the server should claim the logging capability.
func (d *Door) Notifies() bool { return d.host.guard.Settings().Config.Notify != config.NotifyNever }

func (d *Door) describe(ctx context.Context, peer Peer, p Params) guard.Call {
	c, conn := d.host.describe(ctx, d.name, peer, p)
	c.Server = d.view(conn, peer.List)
	return c
}

func (d *Door) view(conn connection, list guard.Lister) *guard.Server {
	v := d.views.Get(conn, func() *view {
		v, u := new(view), d.host.upstream(conn)
		u.List, u.Local = v.page, true
		v.Server = d.host.guard.NewServer(u)
		return v
	})
	v.list.Store(&list)
	return v.Server
}

// Borrow returns a context that ends with ctx and has the values of a request,
// by which a server may choose the tools that it lists.
func Borrow(ctx, request context.Context) (context.Context, context.CancelFunc) {
	borrowed, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(ctx, cancel)
	return borrowed, func() { stop(); cancel() }
}

package bridge

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/wire"
)

const (
	// maxPosts is twice what the relay lets be in flight, which leaves room for
	// cancelled requests and for notifications.
	maxPosts = 8192
	// How long the next message waits for a step of the handshake, and how long
	// a server has to take a notification.
	stepWait = 30 * time.Second
	// How long Stop waits, first for notifications and then for the DELETE. Both
	// fit into the two seconds that clients wait before they kill us.
	lastWordsWait = 800 * time.Millisecond
)

// Remote is a Streamable HTTP server that reads and writes a frame a line. It
// is a proxy.Remote.
type Remote struct {
	url    *url.URL
	header http.Header
	client *http.Client
	log    *slog.Logger
	failed func(wire.ID, error)
	params headerParams
	down   atomic.Bool
	local  bool

	in      *io.PipeWriter
	out     *io.PipeReader
	writing sync.Mutex // keeps a line whole
	lines   *io.PipeWriter

	ctx     context.Context
	cancel  context.CancelFunc
	slots   chan struct{}
	notices sync.WaitGroup // the dispatcher, and messages that get no answer
	running sync.WaitGroup // all else

	opening sync.Mutex // held while a session is opened again; taken before mu
	mu      sync.Mutex // guards the rest
	open    map[string]*post
	legacy  legacyState
}

// NewRemote contacts nothing until it is written to. The URL and the headers
// may hold secrets, and are in none of its errors or logs.
func NewRemote(address *url.URL, header http.Header, log *slog.Logger) *Remote {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Node and uvicorn close a connection after 5 s, and a call that meets the closing is lost.
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = 64, 4*time.Second
	return newRemote(transport, address, header, log)
}

// NewLocal is NewRemote for a stateless server inside this process, whose
// requests are cancelled by their context in either era.
func NewLocal(server http.RoundTripper, log *slog.Logger) *Remote {
	r := newRemote(server, &url.URL{Scheme: "http", Host: "localhost"}, nil, log)
	r.local = true
	return r
}

func newRemote(transport http.RoundTripper, address *url.URL, header http.Header, log *slog.Logger) *Remote {
	r := &Remote{
		url: address, header: header, log: log, client: &http.Client{Transport: transport, CheckRedirect: sameOrigin},
		slots: make(chan struct{}, maxPosts), open: make(map[string]*post),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.out, r.lines = io.Pipe()
	frames, in := io.Pipe()
	r.in = in
	r.notices.Go(func() { r.dispatch(wire.NewLineReader(frames)) })
	return r
}

// ParseURL reads a server's address. Its error does not quote it.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("expected an http:// or https:// URL")
	}
	return u, nil
}

// sameOrigin follows only a redirect that keeps the request whole and the
// credentials with their server, such as the common one from /mcp to /mcp/.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first, status := via[0].URL, next.Response.StatusCode
	if next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > 3 ||
		status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer")
	return nil
}

// OnFailure names who hears of requests that will get no answer.
func (r *Remote) OnFailure(failed func(wire.ID, error)) { r.failed = failed }

func (r *Remote) Read(b []byte) (int, error)  { return r.out.Read(b) }
func (r *Remote) Write(b []byte) (int, error) { return r.in.Write(b) }

// Stop ends every request and the session. There is no exit status but zero.
func (r *Remote) Stop(context.Context) int {
	r.in.Close()
	impatience := time.AfterFunc(lastWordsWait, r.cancel)
	r.notices.Wait()
	impatience.Stop()
	r.cancel()
	r.running.Wait()
	r.endSession()
	r.client.CloseIdleConnections()
	r.lines.Close()
	return 0
}

// dispatch posts each frame by itself. Only the handshake holds up what follows.
func (r *Remote) dispatch(frames *wire.LineReader) {
	for {
		line, err := frames.Next()
		if err != nil {
			return
		}
		f := wire.Split(line.Data)
		if f.Method == wire.MethodCancelled {
			r.cancelRequest(f)
			continue
		}
		p := r.start(f, nil)
		if f.Method == wire.MethodInitialize || f.Method == methodInitialized {
			select {
			case <-p.settled.Done():
			case <-time.After(stepWait):
			}
		}
	}
}

// cancelRequest cancels in the way of the request's era.
func (r *Remote) cancelRequest(f wire.Frame) {
	key := wire.ID(wire.Get(f.Params, "requestId")).Key()
	r.mu.Lock()
	p := r.open[key]
	r.mu.Unlock()
	switch {
	case p == nil:
	case p.modern, r.local:
		p.cancel()
	default:
		if !p.IsBatch() {
			p.cancelled.Store(true)
			time.AfterFunc(lateWait, p.cancel)
		}
		r.start(f, p.written.Done())
	}
}

// emit hands the relay one message.
func (r *Remote) emit(message []byte) {
	r.writing.Lock()
	defer r.writing.Unlock()
	// The relay reads until Stop has closed the pipe.
	_, _ = r.lines.Write(wire.OneLine(message))
	_, _ = r.lines.Write([]byte("\n"))
}

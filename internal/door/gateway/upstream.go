package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/console/logtools"
	"github.com/decklog/decklog/internal/guard"
)

const (
	connectWait = 5 * time.Second
	// Below the 5 s for which Node and uvicorn keep a connection, so that no call
	// is sent on one that is being closed.
	upstreamIdleWait = 4 * time.Second
	maxIdleConns     = 1024
)

// upstream is a server behind the gateway.
type upstream struct {
	guard.Upstream
	transport http.RoundTripper
	url       *url.URL
	header    http.Header  // the operator's, with the server's own credential
	local     bool         // not behind a URL
	results   *bridge.Room // nil if the transport holds its answers, and counts them itself
	close     func()
	log       *slog.Logger

	profiles atomic.Pointer[[]config.Profile]
	ourLogs  atomic.Bool // it has no logging, and we claimed it
	down     atomic.Bool
}

func localUpstream(u guard.Upstream, transport http.RoundTripper, log *slog.Logger) *upstream {
	return &upstream{Upstream: u, transport: transport, url: &url.URL{Scheme: "http", Host: "localhost", Path: "/mcp"}, local: true, close: func() {}, log: log}
}

func logUpstream(o Options) *upstream {
	u := localUpstream(guard.Upstream{Name: logtools.Name, Own: true, Aliases: logtools.Aliases}, o.LogTools, o.Guard.Log)
	u.profiles.Store(new([]config.Profile))
	return u
}

func newUpstream(server config.Server, cfg *config.Config, o Options, results *bridge.Room) *upstream {
	u := localUpstream(guard.Upstream{Workspace: server.Workspace, Name: server.Name}, nil, o.Guard.Log)
	u.profiles.Store(&server.Profiles)
	if server.Command != nil {
		children := bridge.NewChildren(bridge.Options{
			Command: server.Command, Env: append(cfg.ServerEnviron(), server.Env...), Stderr: o.Stderr,
			Log: o.Guard.Log.With("server", server.Name), MaxSessions: o.MaxChildren, Idle: o.SessionIdle, Room: results,
		})
		u.Origin, u.transport = strings.Join(server.Command, "\x00"), children
		u.close = func() { children.Close(context.Background()) }
		return u
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectWait}).DialContext, TLSHandshakeTimeout: connectWait,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: maxIdleConns, IdleConnTimeout: upstreamIdleWait,
		MaxResponseHeaderBytes: 64 << 10, ReadBufferSize: 16 << 10, WriteBufferSize: 16 << 10,
	}
	u.Origin, u.local, u.transport, u.close = server.URL, false, transport, transport.CloseIdleConnections
	u.results = results
	u.url, _ = url.Parse(server.URL) // the configuration has checked it
	signed := http.Request{Header: http.Header{}}
	if user := u.url.User; user != nil {
		password, _ := user.Password()
		signed.SetBasicAuth(user.Username(), password)
	}
	u.header = signed.Header
	maps.Copy(u.header, server.Headers)
	return u
}

func (u *upstream) profile(name string) (config.Profile, bool) {
	if name = strings.TrimSuffix(name, "/"); name == "" {
		return config.Profile{}, true
	}
	profiles := *u.profiles.Load()
	if i := slices.IndexFunc(profiles, func(p config.Profile) bool { return p.Name == name }); i >= 0 {
		return profiles[i], true
	}
	return config.Profile{}, false
}

// send makes one request, and takes over header. Its error is one of the guard's.
// A redirect is not followed, since it would take the server's credential
// elsewhere, and neither it nor a 401 is the client's to act on.
func (u *upstream) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	maps.Copy(header, u.header)
	req := http.Request{Method: method, URL: u.url, Host: header.Get("Host"), Header: header, Body: http.NoBody}
	if body != nil {
		header["Content-Type"] = jsonType
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	resp, err := u.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cause := causeOf(err)
		if ctx.Err() == nil && errors.Is(cause, guard.ErrServerGone) {
			u.note(err)
		}
		return nil, cause
	}
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode/100 == 3 {
		resp.Body.Close()
		u.note(fmt.Errorf("it answered with status %d; check its url and headers", resp.StatusCode))
		return nil, guard.ErrUnreached
	}
	u.note(nil)
	return resp, nil
}

// causeOf puts a transport's error in the guard's words, which name no address.
func causeOf(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return guard.ErrUnreached
	}
	for _, cause := range [...]error{guard.ErrTooLarge, guard.ErrBadReply, guard.ErrUnreached} {
		if errors.Is(err, cause) {
			return cause
		}
	}
	return guard.ErrServerGone
}

// note tells the operator when the server goes and when it is back.
func (u *upstream) note(err error) {
	switch down := err != nil; {
	case u.down.Load() == down || u.down.Swap(down) == down:
	case down:
		u.log.Warn("a server is unavailable", "server", u.Name, "error", err)
	default:
		u.log.Info("a server answers again", "server", u.Name)
	}
}

func isStream(resp *http.Response) bool {
	t := resp.Header.Get("Content-Type")
	return resp.StatusCode == http.StatusOK && len(t) >= len(streamType[0]) && strings.EqualFold(t[:len(streamType[0])], streamType[0])
}

package upstream

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/internal/descriptors"
	"github.com/decklog/decklog/internal/guard"
)

const (
	connectWait = 10 * time.Second
	// Below the 5 s for which Node and uvicorn keep a connection, so that no call
	// is sent on one that is being closed.
	idleWait     = 4 * time.Second
	maxRedirects = 3
)

var errBroken = fmt.Errorf("%w: the connection ended before the answer", guard.ErrServerGone)

// Remote is a server behind a URL, and the one HTTP client. The URL and the
// headers may hold secrets, and are in none of its errors or logs.
type Remote struct {
	url       *url.URL
	header    atomic.Pointer[http.Header]
	transport *http.Transport
	log       *slog.Logger
	down      atomic.Bool
	nonce     atomic.Value        // for DPoP proofs, a string
	deletes   *semaphore.Weighted // thousands of sessions may end together
}

// NewRemote contacts nothing until a message is sent.
func NewRemote(address *url.URL, header http.Header, log *slog.Logger) *Remote {
	dialer := &net.Dialer{Timeout: connectWait, Control: func(_, _ string, c syscall.RawConn) error { return descriptors.Check(c) }}
	r := &Remote{url: address, log: log, deletes: semaphore.NewWeighted(64), transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: connectWait,
		// Over HTTP/2, Go sends a POST again if its stream is reset, though the tool may have run.
		ForceAttemptHTTP2: false, DisableCompression: true, MaxIdleConnsPerHost: descriptors.Divide().Idle, IdleConnTimeout: idleWait,
		MaxResponseHeaderBytes: 64 << 10, ReadBufferSize: 16 << 10, WriteBufferSize: 16 << 10,
	}}
	r.SetHeader(header)
	return r
}

// SetHeader replaces the operator's headers, also for sessions that are open.
func (r *Remote) SetHeader(header http.Header) {
	signed := http.Request{Header: http.Header{}}
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		signed.SetBasicAuth(user.Username(), password)
	}
	maps.Copy(signed.Header, header)
	r.header.Store(&signed.Header)
}

// Close follows that of the last Conn.
func (r *Remote) Close() { r.transport.CloseIdleConnections() }

func (r *Remote) sameOrigin(u *url.URL) bool {
	return u.Scheme == r.url.Scheme && strings.EqualFold(u.Host, r.url.Host)
}

// request is one HTTP request.
type request struct {
	method string
	url    *url.URL
	header http.Header // from newHeader
	body   []byte
	token  string                     // the OAuth token, if any
	sign   func(*url.URL) http.Header // gives that header with the token

	wrote     func(httptrace.WroteRequestInfo) // may be nil
	cancelled *atomic.Bool                     // likewise
}

// newHeader adds the operator's headers, and who is calling, to those that are passed on from a client.
func (c *remoteConn) newHeader(passed http.Header) http.Header {
	if passed["User-Agent"] == nil {
		passed["User-Agent"] = userAgent
	}
	maps.Copy(passed, *c.header.Load())
	maps.Copy(passed, c.Identity)
	return passed
}

// do returns a successful response whose body is not compressed, or an error of the
// guard's. It follows only a redirect that keeps the request whole and the credentials
// with their server, such as the common one from /mcp to /mcp/.
func (r *Remote) do(ctx context.Context, jar http.CookieJar, q request) (*http.Response, error) {
	for redirects := 0; ; redirects++ {
		if q.sign != nil {
			q.header = q.sign(q.url)
		}
		response, err := r.roundTrip(ctx, jar, q)
		if err != nil {
			return nil, err
		}
		if strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
			response.Body, response.ContentLength = &gzipBody{ReadCloser: response.Body}, -1
		}
		status := response.StatusCode
		if status/100 == 2 {
			return response, nil
		}
		rejected := r.reject(response, q)
		response.Body.Close()
		q.url, err = response.Location()
		if err != nil || !r.sameOrigin(q.url) || redirects == maxRedirects || status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect {
			return nil, rejected
		}
	}
}

// roundTrip keeps cookies if there is a jar.
func (r *Remote) roundTrip(ctx context.Context, jar http.CookieJar, q request) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }, WroteRequest: q.wrote}
	req := http.Request{Method: q.method, URL: q.url, Host: q.header.Get("Host"), Header: q.header}
	if q.body != nil {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(q.body)), nil }
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(q.body)), int64(len(q.body))
	}
	if jar != nil {
		for _, cookie := range jar.Cookies(q.url) {
			req.Header = req.Header.Clone()
			req.AddCookie(cookie)
		}
	}
	response, err := r.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err != nil && connected.Load():
		return nil, errBroken
	case err != nil:
		return nil, unconnected(err)
	case jar != nil:
		jar.SetCookies(q.url, response.Cookies())
	}
	return response, nil
}

// gzipBody reads its header at the first Read, since a stream may begin with silence.
type gzipBody struct {
	io.ReadCloser
	plain *gzip.Reader
}

func (g *gzipBody) Read(p []byte) (n int, err error) {
	if g.plain == nil {
		if g.plain, err = gzip.NewReader(g.ReadCloser); err != nil {
			return 0, err
		}
	}
	return g.plain.Read(p)
}

// unconnected words a failure to connect. Only the operator's log gets its detail, which names the host.
func unconnected(err error) error {
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &guard.Unreached{Reason: "its certificate is not trusted", Remedy: "A person must check the server's address and certificate.", Detail: certificate}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &guard.Unreached{Reason: "it does not speak https", Remedy: "A person must correct the server's URL."}
	}
	return &guard.Unreached{Reason: "no connection could be made", Detail: err}
}

// report tells the operator when the server starts to fail and when it recovers, not at each call.
func (r *Remote) report(err error) {
	down := errors.Is(err, guard.ErrServerGone)
	if r.down.Load() == down || r.down.Swap(down) == down {
		return
	}
	switch unreached, _ := errors.AsType[*guard.Unreached](err); {
	case !down:
		r.log.Info("the server answers again")
	case unreached != nil && unreached.Detail != nil:
		r.log.Warn(err.Error(), "error", unreached.Detail)
	default:
		r.log.Warn(err.Error())
	}
}

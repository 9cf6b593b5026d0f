// Package httpserver listens for "decklog serve" and "decklog ui". It holds what
// all routes have in common: TLS, the bounds on connections, the checks of Host and
// Origin, health and shutdown.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// readWait is how long a request's headers, and then a small body, may take.
	readWait       = 10 * time.Second
	idleConnWait   = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	readyWait      = time.Second
	// lastWritesWait is for answers that are on their way out after the drain.
	lastWritesWait = 2 * time.Second
)

// ErrBadAddress marks an Address that is wrong in itself, or whose certificate is.
var ErrBadAddress = errors.New("cannot listen")

// Address says where a Server listens, and under which names.
type Address struct {
	Listen            string
	CertFile, KeyFile string   // both or neither
	Hosts             []string // names besides localhost, IP addresses and the certificate's
	Origins           []string // as scheme://host[:port], besides the server's own
}

// Server is a bound address, ready to serve.
type Server struct {
	listener *connections
	tls      *tls.Config
	allowed  allowList
	readWait time.Duration
	draining atomic.Bool
}

// Listen checks the address and binds it.
func Listen(a Address) (*Server, error) {
	allowed, err := newAllowList(a)
	if err != nil {
		return nil, err
	}
	s := &Server{allowed: allowed, readWait: readWait}
	if a.CertFile != "" {
		cert := &certificate{certFile: a.CertFile, keyFile: a.KeyFile}
		if err := cert.load(); err != nil {
			return nil, fmt.Errorf("%w: load the TLS certificate: %w", ErrBadAddress, err)
		}
		s.tls, s.allowed.certificate = &tls.Config{GetCertificate: cert.current}, cert.pair.Leaf
	}
	addr, err := net.ResolveTCPAddr("tcp", a.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadAddress, err)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	s.listener = newConnections(listener)
	return s, nil
}

// Loopback reports whether only this machine can connect.
func (s *Server) Loopback() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// URL is the address that was bound.
func (s *Server) URL() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// SoleURL is URL, or empty for a server on all addresses, which no link can name.
func (s *Server) SoleURL() string {
	if s.listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return ""
	}
	return s.URL()
}

// Close frees the address of a server that may not have served.
func (s *Server) Close() { _ = s.listener.Close() }

// Service is what a Server serves.
type Service struct {
	Mux   *http.ServeMux
	Ready func(context.Context) error // for /readyz
	Drain func()                      // returns once the calls have ended; the server still answers meanwhile
	Log   *slog.Logger
}

// Serve answers requests until ctx ends, and then drains.
func (s *Server) Serve(ctx context.Context, service Service) error {
	service.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	service.Mux.Handle("GET /readyz", s.readiness(service.Ready))
	server := &http.Server{
		Handler: logPanics(service.Log, weighStreams(s.allowed.protect(service.Mux))), TLSConfig: s.tls,
		ConnContext: withConn, ConnState: noteState,
		// There is no write timeout, since a tool may take as long as its rule says.
		ReadTimeout: s.readWait, IdleTimeout: idleConnWait, MaxHeaderBytes: maxHeaderBytes,
		// Anyone can fail a handshake, and must not fill the log by it.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	stopped := make(chan error, 1)
	go func() {
		if s.tls != nil {
			stopped <- server.ServeTLS(s.listener, "", "")
		} else {
			stopped <- server.Serve(s.listener)
		}
	}()
	var err error
	select {
	case err = <-stopped:
	case <-ctx.Done():
		defer func() { <-stopped }()
	}
	s.draining.Store(true)
	service.Drain()

	last, cancel := context.WithTimeout(context.Background(), lastWritesWait)
	defer cancel()
	if server.Shutdown(last) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}

func (s *Server) readiness(ready func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyWait)
		defer cancel()
		switch {
		case s.draining.Load():
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case ready(ctx) != nil:
			http.Error(w, "changes cannot be recorded; decklog's stderr says why", http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	}
}

// logPanics reports a handler's panic, and has net/http break off the response
// so that it does not pass for a whole one.
func logPanics(log *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
				log.Error("a handler panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}()
		next.ServeHTTP(w, r)
	})
}

package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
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

// Address says where a Site listens, and under which names.
type Address struct {
	Listen            string
	Unguarded         bool     // nobody signs in, so only loopback will do
	CertFile, KeyFile string   // both or neither
	Hosts             []string // names besides localhost, IP addresses and the certificate's
	Origins           []string // as scheme://host[:port], besides the site's own
}

// Site is the HTTP server around the gateway and decklog's other routes.
type Site struct {
	listener net.Listener
	tls      *tls.Config
	names    names
	readWait time.Duration
	draining atomic.Bool
}

// Listen checks the address and binds it.
func Listen(a Address) (*Site, error) {
	names, err := newNames(a)
	if err != nil {
		return nil, err
	}
	s := &Site{names: names, readWait: readWait}
	if a.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("load the TLS certificate: %w", err)
		}
		s.tls, s.names.certificate = &tls.Config{Certificates: []tls.Certificate{cert}}, cert.Leaf
	}
	addr, err := net.ResolveTCPAddr("tcp", a.Listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrBadAddress, err)
	case a.Unguarded && !addr.IP.IsLoopback():
		return nil, fmt.Errorf(`%w: "auth: none" lets anyone call, so it works only on loopback; listen on 127.0.0.1, or use "auth: keys"`, ErrBadAddress)
	}
	if s.listener, err = net.ListenTCP("tcp", addr); err != nil {
		return nil, err
	}
	return s, nil
}

// Loopback reports whether only this machine can connect.
func (s *Site) Loopback() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// URL is the address that was bound.
func (s *Site) URL() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Close frees the address of a site that may not have served.
func (s *Site) Close() { _ = s.listener.Close() }

// Service is what a Site serves.
type Service struct {
	Mux   *http.ServeMux
	Ready func(context.Context) error // for /readyz
	Drain func()                      // returns once the calls have ended; the site still answers meanwhile
	Log   *slog.Logger
}

// Serve answers requests until ctx ends, and then drains.
func (s *Site) Serve(ctx context.Context, service Service) error {
	service.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	service.Mux.Handle("GET /readyz", s.readiness(service.Ready))
	server := &http.Server{
		Handler: s.names.protect(service.Mux), TLSConfig: s.tls,
		// There is no write timeout, since a tool may take as long as its rule says.
		ReadTimeout: s.readWait, IdleTimeout: idleConnWait, MaxHeaderBytes: maxHeaderBytes,
		// Anyone can fail a handshake, and must not fill the log by it.
		ErrorLog: slog.NewLogLogger(panicsOnly{service.Log.Handler()}, slog.LevelError),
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

func (s *Site) readiness(ready func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyWait)
		defer cancel()
		switch {
		case s.draining.Load():
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case ready(ctx) != nil:
			http.Error(w, "the store is out of reach", http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	}
}

// panicsOnly keeps the one kind of net/http's messages that is about decklog.
type panicsOnly struct{ slog.Handler }

func (h panicsOnly) Handle(ctx context.Context, r slog.Record) error {
	if !strings.Contains(r.Message, "panic serving") {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

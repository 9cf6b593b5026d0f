package httpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, a Address) *Server {
	t.Helper()
	a.Listen = "127.0.0.1:0"
	s, err := Listen(a)
	must(t, err)
	return s
}

// serve puts handler at / until the test ends, and returns the server's log.
func serve(t *testing.T, s *Server, handler http.HandlerFunc) *testenv.Buffer {
	log, mux, served := new(testenv.Buffer), http.NewServeMux(), make(chan error)
	mux.Handle("/", handler)
	service := Service{Mux: mux, Ready: func(context.Context) error { return nil }, Drain: func() {}, Log: slog.New(slog.NewTextHandler(log, nil))}
	go func() { served <- s.Serve(t.Context(), service) }()
	t.Cleanup(func() { must(t, <-served) })
	return log
}

// send makes a request, and reads the whole response. header is names and values in turn.
func send(method, url string, header ...string) (status int, h http.Header, err error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, nil)
	if err != nil {
		return 0, nil, err
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, response.Header, err
}

func TestForeignHostsAndOriginsAreRefusedOnEveryRoute(t *testing.T) {
	s := listen(t, Address{Hosts: []string{"MCP.example.com"}, Origins: []string{"https://app.example.com/"}})
	serve(t, s, func(http.ResponseWriter, *http.Request) {})
	for _, c := range []struct {
		name, value string
		status      int
	}{
		{"Host", "evil.example", 403}, {"Host", "localhost.evil.example:80", 403}, {"Host", "127.0.0.1.evil.example", 403},
		{"Host", "localhost:1", 200}, {"Host", "[::1]:1", 200}, {"Host", "mcp.example.com", 200},
		{"Origin", "http://evil.example", 403}, {"Origin", "null", 403}, {"Origin", "http://127.0.0.1:1", 403}, {"Origin", "http://app.example.com", 403},
		{"Origin", s.URL(), 200}, {"Origin", "https://app.example.com", 200},
	} {
		for _, path := range []string{"/mcp/shop", "/healthz"} {
			if status, _, err := send(http.MethodGet, s.URL()+path, c.name, c.value); status != c.status {
				t.Errorf("%s with %s %s: status %d (%v), want %d", path, c.name, c.value, status, err, c.status)
			}
		}
	}
	status, h, err := send(http.MethodOptions, s.URL()+"/mcp/shop", "Origin", "https://app.example.com", "Access-Control-Request-Headers", "authorization")
	must(t, err)
	got := fmt.Sprint(status, " ", h.Get("Access-Control-Allow-Origin"), " ", h.Get("Access-Control-Allow-Headers"))
	if got != "204 https://app.example.com authorization" {
		t.Errorf("the preflight got %s", got)
	}
}

func TestSlowBodyIsCutOff(t *testing.T) {
	s, read := listen(t, Address{}), make(chan error, 1)
	s.readWait = time.Second
	serve(t, s, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		read <- err
	})
	conn, err := net.Dial("tcp", s.listener.Addr().String())
	must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n")
	select {
	case err = <-read:
	case <-time.After(patience):
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("reading the body gave %v, want the deadline's error", err)
	}
}

func TestPanicBreaksOffTheResponseAndIsLoggedUnlessMeant(t *testing.T) {
	for cause, logged := range map[error]bool{errors.New("out of range"): true, http.ErrAbortHandler: false} {
		s := listen(t, Address{})
		log := serve(t, s, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			panic(cause)
		})
		if _, _, err := send(http.MethodGet, s.URL()); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%v: the response ended with %v", cause, err)
		}
		text := log.String()
		if logged && (!strings.Contains(text, cause.Error()) || !strings.Contains(text, "server_test.go")) || !logged && text != "" {
			t.Errorf("%v: the log has %q", cause, text)
		}
	}
}

func TestFailedHandshakeIsNotLogged(t *testing.T) {
	flags, _ := testenv.Certificate(t)
	s := listen(t, Address{CertFile: flags[slices.Index(flags, "--tls-cert")+1], KeyFile: flags[slices.Index(flags, "--tls-key")+1]})
	log := serve(t, s, http.NotFound)
	status, _, _ := send(http.MethodGet, "http://"+s.listener.Addr().String())
	if status != http.StatusBadRequest || log.String() != "" {
		t.Errorf("status %d, and the log has %q", status, log)
	}
}

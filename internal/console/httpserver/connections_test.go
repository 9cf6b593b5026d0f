package httpserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/testenv"
)

// serveKeys takes a request's Key header for its caller. One for /hang waits for its client to go.
func serveKeys(t *testing.T, s *Server) {
	serve(t, s, func(w http.ResponseWriter, r *http.Request) {
		if err := Admit(w, r, fair.Caller{Workspace: "default", ID: r.Header.Get("Key")}); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else if r.URL.Path == "/hang" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
}

// dial opens a connection and sends text, which fails if it has already been shed.
func dial(t *testing.T, s *Server, text string) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", s.listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { c.Close() })
	must(t, c.SetDeadline(time.Now().Add(patience)))
	_, _ = io.WriteString(c, text)
	return c
}

func ask(t *testing.T, c net.Conn, path, key string) (status int) {
	t.Helper()
	fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: localhost\r\nKey: %s\r\n\r\n", path, key)
	response, err := http.ReadResponse(bufio.NewReader(c), nil) //nolint:bodyclose // it ends with the connection
	must(t, err)
	return response.StatusCode
}

func expectClosed(t *testing.T, c net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
}

func (s *Server) counts() (strangers, known, unsigned int) {
	all := s.listener
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.strangers.Len(), all.known.Len(), all.unsigned
}

func TestOldestConnectionsWithNoKeyAreShedForCallersAndHealthChecks(t *testing.T) {
	for name, text := range map[string]string{
		"silent": "", "unfinished": "GET / HTTP/1.1\r\nHost:", "kept alive": "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := listen(t, Address{})
			s.listener.maxWaiting, s.readWait = 32, time.Hour
			serveKeys(t, s)
			proxy, streaming := dial(t, s, ""), dial(t, s, "")
			ask(t, proxy, "/", "ann")
			ask(t, streaming, "/hang", "bob")

			first := dial(t, s, text)
			for range 100 {
				dial(t, s, text)
			}
			expectClosed(t, first)
			for _, status := range []int{ask(t, dial(t, s, ""), "/healthz", ""), ask(t, dial(t, s, ""), "/", "cy"), ask(t, proxy, "/", "cy")} {
				if status != http.StatusOK {
					t.Errorf("status %d", status)
				}
			}
			if strangers, _, _ := s.counts(); strangers > 32 {
				t.Errorf("%d connections with no key are open", strangers)
			}
			must(t, streaming.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
			if _, err := io.Copy(io.Discard, streaming); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("a caller's stream ended with %v", err)
			}
		})
	}
}

func TestConnectionsThatSendMuchAndNoKeyAreShedFirst(t *testing.T) {
	s := listen(t, Address{})
	s.listener.maxUnsigned, s.readWait = 100<<10, time.Hour
	serveKeys(t, s)
	slow := dial(t, s, "")
	heavy := dial(t, s, "GET / HTTP/1.1\r\nX: "+strings.Repeat("a", 60<<10))
	for range 3 {
		dial(t, s, "GET / HTTP/1.1\r\nX: "+strings.Repeat("a", 20<<10))
	}
	expectClosed(t, heavy)
	if status := ask(t, slow, "/", "ann"); status != http.StatusOK {
		t.Errorf("the oldest connection got status %d", status)
	}
}

func TestCallerHasAShareOfConnectionsAndGetsItBack(t *testing.T) {
	s := listen(t, Address{})
	s.listener.serving = fair.NewPool(16, 1)
	serveKeys(t, s)
	var held []net.Conn
	for range 16 {
		if c := dial(t, s, ""); ask(t, c, "/hang", "greedy") == http.StatusOK {
			held = append(held, c)
		}
	}
	if status := ask(t, dial(t, s, ""), "/", "other"); len(held) != 12 || status != http.StatusOK {
		t.Errorf("one key holds %d of 16, and another gets status %d", len(held), status)
	}
	for _, c := range held {
		c.Close()
	}
	testenv.Eventually(t, "the share is back", func() bool { return ask(t, dial(t, s, ""), "/", "greedy") == http.StatusOK })
}

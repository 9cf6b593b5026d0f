package onwire

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/internal/wire"
)

func front(f func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool) func(*server) {
	return func(s *server) { s.front = f }
}

// failsCalls answers every call with an HTTP error.
func failsCalls(status int, body string) func(*server) {
	return front(func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool {
		if f.Method == wire.MethodCall {
			w.Header().Set("Retry-After", "17")
			http.Error(w, body, status)
		}
		return f.Method == wire.MethodCall
	})
}

func TestUntrustedCertificateMeansThatNothingRan(t *testing.T) {
	eachPair(t, overHTTP, "", func(s *server) { s.tls = true }, func(c *client, _ *server) {
		c.send(initialize)
		c.expect("certificate is not trusted")
		c.call("delete", "did not run", "certificate", "A retry will not help")
		if row, outcome := c.lastRow(); row.Error != "upstream_unavailable" || outcome != "" {
			c.Errorf("the row is %+v, and the trail says %q", row, outcome)
		}
	})
}

func TestCallThatNeverConnectsIsNotRunInTheTrail(t *testing.T) {
	closesEach := front(func(w http.ResponseWriter, _ *http.Request, _ wire.Frame) bool {
		w.Header().Set("Connection", "close")
		return false
	})
	eachPair(t, overHTTP, "", closesEach, func(c *client, s *server) {
		c.greet().call("get", "done")
		s.http.Listener.Close()
		c.call("delete", "did not run")
		if _, outcome := c.lastRow(); outcome != "not_run" {
			c.Errorf("the trail says %q", outcome)
		}
	})
}

func TestRedirectWithinTheOriginIsFollowed(t *testing.T) {
	addsSlash := front(func(w http.ResponseWriter, r *http.Request, _ wire.Frame) bool {
		if r.URL.Path == "/mcp" {
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		}
		return r.URL.Path == "/mcp"
	})
	eachPair(t, overHTTP, "", addsSlash, func(c *client, _ *server) { c.greet().call("get", "done") })
}

func TestCookieStaysWithItsSession(t *testing.T) {
	script := func(s *server) {
		var nodes atomic.Int32
		s.front = func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool {
			cookie, err := r.Cookie("node")
			if err != nil && f.Method == wire.MethodInitialize {
				http.SetCookie(w, &http.Cookie{Name: "node", Value: fmt.Sprint("n", nodes.Add(1)), Path: "/"})
			}
			if f.Method == wire.MethodCall {
				http.Error(w, fmt.Sprint("cookie ", cookie, "."), http.StatusTooManyRequests) // whose reason the client is told
			}
			return f.Method == wire.MethodCall
		}
	}
	eachPair(t, overHTTP, "", script, func(c *client, s *server) {
		c.greet().call("get", "node=n1")
		if c.gateway != nil {
			overGateway(c.T, c.home, c.gateway).greet().call("get", "node=n2")
			c.call("get", "node=n1")
		}
		if c.gateway != nil && s.kind == streamable {
			overGateway(c.T, c.home, c.gateway).call("get", "(cookie .)")
		}
	})
}

// zipped compresses whatever is flushed, though nobody asked.
type zipped struct {
	http.ResponseWriter
	*gzip.Writer
}

func (z zipped) Header() http.Header         { return z.ResponseWriter.Header() }
func (z zipped) Write(p []byte) (int, error) { return z.Writer.Write(p) }
func (z zipped) Flush() {
	_ = z.Writer.Flush()
	_ = http.NewResponseController(z.ResponseWriter).Flush()
}

func TestUnaskedGzipIsRead(t *testing.T) {
	script := func(s *server) {
		s.front = func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool {
			if _, inside := w.(zipped); inside {
				return false
			}
			z := zipped{w, gzip.NewWriter(w)}
			defer z.Close()
			w.Header().Set("Content-Encoding", "gzip")
			if r.Body = io.NopCloser(bytes.NewReader(f.Raw)); s.kind == streamable && f.Method == wire.MethodCall {
				w.Header().Set("Content-Type", wire.TypeJSON)
				fmt.Fprint(z, result(f.ID, "done"))
			} else {
				s.ServeHTTP(z, r)
			}
			return true
		}
	}
	eachPair(t, overHTTP, "", script, func(c *client, _ *server) { c.greet().call("get", "done") })
}

func TestRestartedServerThatAnswers400GetsOneNewHandshake(t *testing.T) {
	const rejection = `{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request"},"id":null}`
	script := func(s *server) {
		var first atomic.Pointer[string] // the session that the first call came in
		s.front = func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool {
			session := r.Header.Get(wire.HeaderSession) + r.URL.RawQuery
			restarted := f.Method == wire.MethodCall && !first.CompareAndSwap(nil, &session) || f.Method == wire.MethodList && first.Load() != nil
			if restarted = restarted && session == *first.Load(); restarted {
				http.Error(w, rejection, http.StatusBadRequest)
			}
			return restarted
		}
	}
	eachPair(t, overHTTP, "", script, func(c *client, s *server) {
		c.greet()
		for range 3 {
			c.call("delete", "done")
		}
		if n := s.handshakes.Load(); n != 2 {
			c.Errorf("%d handshakes", n)
		}
	})
}

func TestA400AboutOneRequestIsItsAnswer(t *testing.T) {
	script := func(s *server) {
		var calls atomic.Int32
		s.front = func(w http.ResponseWriter, _ *http.Request, f wire.Frame) bool {
			fails := f.Method == wire.MethodCall || f.Method == wire.MethodPing
			if fails {
				http.Error(w, string(wire.Error(f.ID, -32000, fmt.Sprint("failure ", calls.Add(1))).Raw), http.StatusBadRequest)
			}
			return fails
		}
	}
	eachPair(t, overHTTP, "", script, func(c *client, s *server) {
		c.greet().call("delete", "failure 1")
		if s.handshakes.Load() != 1 {
			c.Error("the session was opened again")
		}
	})
}

func TestSeeOtherMayHaveTakenEffect(t *testing.T) {
	eachPair(t, overHTTP, "", failsCalls(http.StatusSeeOther, ""), func(c *client, _ *server) {
		c.greet().call("delete", "may still have taken effect")
	})
}

func TestCallsGoOnIfOnlyTheListFails(t *testing.T) {
	failsList := front(func(w http.ResponseWriter, _ *http.Request, f wire.Frame) bool {
		if f.Method == wire.MethodList {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return f.Method == wire.MethodList
	})
	eachPair(t, overHTTP, "", failsList, func(c *client, _ *server) { c.greet().call("get", "done") })
}

func TestOlderTransportThatForgetsItsSessionLeavesNoRequestWaiting(t *testing.T) {
	script := func(s *server) {
		var forgotten atomic.Pointer[string]
		s.call = func(f wire.Frame, say func(string)) {
			if strings.Contains(string(f.Params), "get") {
				say(result(f.ID, "done"))
			} else {
				say(`{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"working"}}`)
			}
		}
		s.front = func(w http.ResponseWriter, r *http.Request, f wire.Frame) bool {
			lost := strings.Contains(string(f.Params), `"get"`) && forgotten.CompareAndSwap(nil, &r.URL.RawQuery)
			if lost {
				w.WriteHeader(http.StatusNotFound)
			}
			return lost
		}
	}
	eachPair(t, []string{older}, "", script, func(c *client, _ *server) {
		c.greet().send(strings.Replace(toolCall("delete"), "7", "6", 1))
		c.expect("working")
		c.send(toolCall("get"))
		if both := string(c.expect().Raw) + string(c.expect().Raw); !strings.Contains(both, "may still have taken effect") || !strings.Contains(both, "done") {
			c.Errorf("got %s", both)
		}
	})
}

func TestRefusedCredentialSaysWhatAPersonMustDo(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			eachPair(t, overHTTP, "", failsCalls(status, "needs repo"), func(c *client, _ *server) {
				c.greet().call("delete", `"isError":true`, "did not run", "needs repo", "A retry will not help", "A person must")
				if row, outcome := c.lastRow(); row.HTTPStatus != status || outcome != "not_run" {
					c.Errorf("the row is %+v, and the trail says %q", row, outcome)
				}
			})
		})
	}
}

func TestServersRateLimitGivesTheWaitAndTheMaskedReason(t *testing.T) {
	script := failsCalls(http.StatusTooManyRequests, `{"error":{"message":"Quota spent for ada@example.org"}}`)
	eachPair(t, overHTTP, "", script, func(c *client, _ *server) {
		if f := c.greet().call("get", `"retry_after_ms":17000`, "Quota spent for", "Retry in 17s"); strings.Contains(string(f.Raw), "ada@") {
			c.Errorf("the reason is not masked: %s", f.Raw)
		}
	})
}

func TestOlderTransportOutlivesItsStream(t *testing.T) {
	arrived := func(s *server) {
		s.call = func(f wire.Frame, say func(string)) {
			if strings.Contains(string(f.Params), "delete") {
				s.http.CloseClientConnections()
			} else {
				say(result(f.ID, "done"))
			}
		}
	}
	eachPair(t, []string{older}, "", arrived, func(c *client, s *server) {
		c.greet().call("delete", "may still have taken effect")
		c.call("get", "done")
		if n := s.handshakes.Load(); n != 2 {
			c.Errorf("%d handshakes", n)
		}
	})
}

func TestOlderTransportPostsToNoOtherOrigin(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	t.Cleanup(elsewhere.Close)
	pointsAway := front(func(w http.ResponseWriter, r *http.Request, _ wire.Frame) bool {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Type", wire.TypeEvents)
			fmt.Fprintf(w, ": hello\n\nevent: endpoint\ndata: %s/messages\n\n", elsewhere.URL)
		}
		return r.Method == http.MethodGet
	})
	eachPair(t, []string{older}, "", pointsAway, func(c *client, _ *server) {
		c.send(initialize)
		c.expect("another origin")
	})
}

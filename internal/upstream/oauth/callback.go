package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	anyPort    = "http://127.0.0.1:0/callback"
	personWait = 15 * time.Minute
)

// callback takes the issuer's answer, from the browser or from the person.
type callback struct {
	url, state string
	server     *http.Server
	answers    chan url.Values
}

func listen(redirectURL string) (*callback, error) {
	u, err := url.Parse(cmp.Or(redirectURL, anyPort))
	if err != nil || u.Scheme != "http" || !isLoopback(u) || u.Port() == "" {
		return nil, errors.New("--redirect-url: expected a port of this machine, as in http://localhost:8400/callback")
	}
	listener, err := net.Listen("tcp", u.Host)
	if err != nil {
		return nil, fmt.Errorf("listen for the redirect: %w", err)
	}
	if u.Port() == "0" {
		u.Host = net.JoinHostPort(u.Hostname(), fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	c := &callback{url: u.String(), state: rand.Text(), answers: make(chan url.Values, 1)}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: requestWait}
	go c.server.Serve(listener) //nolint:errcheck // it ends with close
	return c, nil
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if !c.take(r.URL.Query()) {
		http.Error(w, "This is not the answer to the sign-in that decklog is waiting for.", http.StatusBadRequest)
		return
	}
	fmt.Fprintln(w, "decklog has the answer. Close this tab; the terminal says how the sign-in ended.")
}

// take ignores an answer with another state, which any web page could send.
func (c *callback) take(answer url.Values) bool {
	if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(c.state)) != 1 {
		return false
	}
	select {
	case c.answers <- answer:
	default:
	}
	return true
}

func (c *callback) await(ctx context.Context, person Person) (url.Values, error) {
	ctx, cancel := context.WithTimeout(ctx, personWait)
	var pasting sync.WaitGroup
	defer pasting.Wait()
	defer cancel()
	pasting.Go(func() {
		for line, err := person.Paste(ctx); err == nil; line, err = person.Paste(ctx) {
			line = strings.Trim(line, " \t\r\n\"'<>")
			if u, err := url.Parse(line); err == nil && c.take(u.Query()) {
				return
			}
			if line != "" {
				person.Tell("That is not this sign-in's answer. Paste the whole address that begins " + c.url)
			}
		}
	})
	select {
	case answer := <-c.answers:
		return answer, nil
	case <-ctx.Done():
		return nil, errors.New("nobody signed in, so nothing was changed")
	}
}

// close lets the browser have its page.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		c.server.Close()
	}
}

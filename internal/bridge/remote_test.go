package bridge

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/wire"
)

// The tests in e2e drive Remote through the binary; this one is for the race detector.
func TestRemoteUnderConcurrentCallsCancelsAndALostSession(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		children := newChildren(t, "sdk", Options{})
		server := httptest.NewServer(&httputil.ReverseProxy{Transport: children, Rewrite: func(*httputil.ProxyRequest) {}, ErrorLog: log.New(io.Discard, "", 0)})
		defer server.Close()
		address, _ := ParseURL(server.URL)
		remote := NewRemote(address, nil, slog.New(slog.DiscardHandler))
		remote.OnFailure(func(id wire.ID, cause error) {
			remote.emit(wire.Error(id, wire.CodeInternalError, fmt.Sprint(cause)).Raw)
		})
		defer remote.Stop(t.Context())
		me := caller{TB: t, children: children}
		if revision == legacy {
			me.session = "none" // frames have no modern _meta
		}
		answers, progress := make(chan wire.Frame, 100), make(chan struct{}, 100)
		go func() {
			for lines := wire.NewLineReader(remote); ; {
				line, err := lines.Next()
				if err != nil {
					return
				}
				if f := wire.Split([]byte(string(line.Data))); f.IsResponse() {
					answers <- f
				} else if f.Method == wire.MethodProgress {
					progress <- struct{}{}
				}
			}
		}()
		send := func(id int, tool string) {
			fmt.Fprintln(remote, strings.Replace(me.frame(tool, fmt.Sprint(id)), "9007199254741235", fmt.Sprint(id), 1))
		}
		burst := func() {
			var senders sync.WaitGroup
			for id := range 20 {
				senders.Go(func() { send(id+1, "echo") })
			}
			senders.Wait()
			for range 20 {
				if f := <-answers; resultText(f) != string(f.ID) {
					t.Errorf("got %s", f.Raw)
				}
			}
		}
		if revision == legacy {
			fmt.Fprintf(remote, "%s\n%s\n", initialize, wire.Notification(methodInitialized, []byte("{}")).Raw)
			<-answers
			burst()
			lost := caller{t, children, remote.legacyState().session.id}
			lost.must(lost.do(http.MethodDelete, ""))
		}
		burst()
		send(50, "hold")
		<-progress
		fmt.Fprintf(remote, "%s\n", wire.Cancellation(wire.ID("50"), "").Raw)
		send(51, "cancelled")
		for f := range answers {
			if string(f.ID) == "51" {
				if resultText(f) != "50" {
					t.Errorf("got %s", f.Raw)
				}
				break
			}
		}
	})
}

//go:build linux

package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// stalledWrapper is owed far more than its pipe and its queue hold, by a client
// that reads none of it. Meanwhile another wrapper does its work on the home.
func stalledWrapper(r *run) (w *rig.Wrapper, calls int) {
	w, calls = r.startWrapper(), 200
	w.Greet()
	for i := range calls / 2 { // few enough to fit into the pipe
		_, request := r.request("change", arguments(fmt.Sprint("stalled-", i)))
		w.Write(request)
		_, request = r.request("large", `{"bytes":1000000}`)
		w.Write(request)
	}
	testenv.Eventually(r.t, "the server is at work", func() bool { return len(r.noted("changes")) > 0 })
	r.work(openWrapper)
	if peak := kibibytes(r.t, w.Cmd.Process.Pid, "VmHWM") >> 10; peak > 90 {
		r.t.Errorf("the wrapper took %d MiB to hold answers", peak)
	}
	return w, calls
}

func TestStdioClientStopsReading(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]func(r *run, w *rig.Wrapper, calls int){
		"and goes on": func(r *run, w *rig.Wrapper, calls int) {
			w.In.Close()
			for a, more := w.Next(); more; a, more = w.Next() {
				if r.heard(read, a); a.OK() {
					calls--
				}
			}
			if calls != 0 {
				r.t.Errorf("%d calls did not succeed", calls)
			}
		},
		"and leaves":        func(_ *run, w *rig.Wrapper, _ int) { w.Out.Close() },
		"and sends SIGTERM": func(r *run, w *rig.Wrapper, _ int) { ok(r.t, w.Cmd.Process.Signal(syscall.SIGTERM)) },
	} {
		t.Run(name, func(t *testing.T) {
			if name == "and goes on" { // to read 100 MB
				slow(t)
			}
			t.Parallel()
			r := newRun(t, setup{})
			w, calls := stalledWrapper(r)
			then(r, w, calls)
			testenv.Eventually(t, "the wrapper ends", func() bool { return !rig.Alive(w.Cmd.Process.Pid) })
			r.check()
		})
	}
}

func TestHTTPClientStopsReading(t *testing.T) {
	t.Parallel()
	const size = 12_000_000 // more than the sockets hold
	r := newRun(t, setup{})
	g := r.startGateway("--drain", "100ms")
	g.greet()
	stall := func() *http.Response {
		id, request := r.request("large", fmt.Sprintf(`{"bytes":%d}`, size))
		response, err := g.request(http.MethodPost, strings.NewReader(request))
		ok(t, err)
		r.heard(read, rig.Answer{ID: &id})
		return response
	}
	first := stall()
	defer first.Body.Close()
	stop := r.load(g, mixed, 5*time.Millisecond) // in the same session
	r.awaitHealth()
	stop()

	if *long {
		time.Sleep(25 * time.Second) // a client is dropped after 20
		if n, err := io.Copy(io.Discard, first.Body); err == nil || n >= size {
			t.Errorf("the client was kept: it got %d bytes, and %v", n, err)
		}
		second := stall()
		defer second.Body.Close()
	}
	g.Stop()
	r.check()
}

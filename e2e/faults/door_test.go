//go:build linux

package faults

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
)

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"faults","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// door is a running wrapper or gateway, with a client.
type door interface {
	// greet shakes hands, unless the process has died.
	greet() bool
	// send waits for the answer to a request, or for the news that none will come.
	send(id int, request string) (rig.Answer, bool)
	pid() int
	// stop ends the process as its user would. kill is kill -9. Both wait, and
	// return what it wrote to stderr.
	stop() string
	kill() string
}

type opener func(*run) door

func eachDoor(t *testing.T, test func(*testing.T, opener)) {
	t.Run("wrapper", func(t *testing.T) { t.Parallel(); test(t, openWrapper) })
	t.Run("gateway", func(t *testing.T) { slow(t); t.Parallel(); test(t, openGateway) })
}

// enter opens a door that must answer.
func (r *run) enter(open opener) door {
	r.t.Helper()
	d := open(r)
	if !d.greet() {
		r.t.Fatalf("no answer to initialize: %s", d.kill())
	}
	return d
}

type wrapper struct {
	*rig.Wrapper
	waiting sync.Map // a request's id to the channel for its answer
	ended   chan struct{}
}

func (r *run) startWrapper() *rig.Wrapper {
	reach := append([]string{"--"}, r.server...)
	if r.url != "" {
		reach = []string{"--url", r.url}
	}
	cmd := r.Command(append([]string{"run", "--name", "puppet"}, reach...)...)
	cmd.WaitDelay = 5 * time.Second // a server that was left behind holds stderr open
	return rig.Start(r.t, cmd)
}

func openWrapper(r *run) door {
	w := &wrapper{Wrapper: r.startWrapper(), ended: make(chan struct{})}
	go func() {
		defer close(w.ended)
		defer w.Out.Close()
		for a, more := w.Next(); more; a, more = w.Next() {
			if a.ID == nil {
				r.t.Errorf("an answer to no request: %+v", a)
			} else if answer, first := w.waiting.LoadAndDelete(*a.ID); first {
				answer.(chan rig.Answer) <- a
			} else {
				r.t.Errorf("request %d was answered twice", *a.ID)
			}
		}
	}()
	r.t.Cleanup(func() { w.kill() })
	return w
}

func (w *wrapper) greet() bool {
	a, answered := w.send(0, initialize)
	w.Write(initialized)
	return answered && a.OK()
}

func (w *wrapper) send(id int, request string) (rig.Answer, bool) {
	answer := make(chan rig.Answer, 1)
	w.waiting.Store(id, answer)
	w.Write(request)
	select {
	case a := <-answer:
		return a, true
	case <-w.ended:
		close(answer) // it may hold the last words
		a, answered := <-answer
		return a, answered
	}
}

func (w *wrapper) pid() int     { return w.Cmd.Process.Pid }
func (w *wrapper) stop() string { w.In.Close(); return w.lastWords() }
func (w *wrapper) kill() string { w.Kill(); return w.lastWords() }

func (w *wrapper) lastWords() string {
	w.Wait()
	<-w.ended
	return w.Stderr.String()
}

type gateway struct {
	*rig.Server
	visitor
}

func openGateway(r *run) door { return r.startGateway() }

func (r *run) startGateway(flags ...string) *gateway {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}, Timeout: rig.Patience}
	key, server := r.key(), r.StartServe(flags...)
	r.t.Cleanup(client.CloseIdleConnections)
	return &gateway{server, visitor{site: server.URL, path: "/mcp/puppet", key: key, client: client}}
}

// visitor is a client of a gateway. A copy can take another key, path or session.
type visitor struct {
	site               func() string
	path, key, session string
	client             *http.Client
}

// request leaves the response's body unread.
func (v visitor) request(method string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequest(method, v.site()+v.path, body)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + v.key}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-11-25"},
	}
	if v.session != "" {
		request.Header.Set("Mcp-Session-Id", v.session)
	}
	return v.client.Do(request)
}

// reply is a response, as far as it came. Its status is zero if none did.
type reply struct {
	status        int
	session, body string
}

func (v visitor) exchange(method, body string) reply {
	return readReply(v.request(method, strings.NewReader(body)))
}

func readReply(response *http.Response, err error) reply {
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // an answer counts even if its stream then breaks
	return reply{response.StatusCode, response.Header.Get("Mcp-Session-Id"), string(text)}
}

func (r reply) answer() (rig.Answer, bool) {
	for line := range strings.Lines(r.body) {
		var a rig.Answer
		if r.status == http.StatusOK && json.Unmarshal([]byte(strings.TrimPrefix(line, "data:")), &a) == nil && a.ID != nil {
			return a, true
		}
	}
	return rig.Answer{}, false
}

// outcome is the code of the answer, or else the status.
func (r reply) outcome() string {
	if a, answered := r.answer(); answered {
		return codeOf(a)
	}
	return strconv.Itoa(r.status)
}

// newSession returns a visitor in it, and the reply to initialize.
func (v visitor) newSession() (visitor, reply) {
	v.session = ""
	got := v.exchange(http.MethodPost, initialize)
	if v.session = got.session; v.session != "" {
		v.exchange(http.MethodPost, initialized)
	}
	return v, got
}

func (g *gateway) greet() bool {
	g.visitor, _ = g.newSession()
	return g.session != ""
}

func (v visitor) send(id int, request string) (rig.Answer, bool) {
	a, answered := v.exchange(http.MethodPost, request).answer()
	return a, answered && *a.ID == id
}

func (g *gateway) pid() int     { return g.Cmd.Process.Pid }
func (g *gateway) stop() string { g.End(); return g.Stderr() }
func (g *gateway) kill() string { g.Kill(); return g.Stderr() }

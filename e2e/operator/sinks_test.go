//go:build unix

package operator

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine/telemetry"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/sink"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// receiver is the Collector's, from e2e/testdata/otlp-receiver. A proxy keeps
// its URL ours while it is dead, and asks for a token.
type receiver struct {
	t          testing.TB
	url, token string
	dir        string
	cmd        *exec.Cmd
	address    atomic.Pointer[string] // nil while it is dead
	answered   atomic.Pointer[func(status int)]
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{t: t, dir: t.TempDir(), token: rand.Text()}
	r.start()
	t.Cleanup(r.kill)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		address := r.address.Load()
		if address == nil || req.Header.Get("Authorization") != "Bearer "+r.token {
			panic(http.ErrAbortHandler)
		}
		(&httputil.ReverseProxy{
			Rewrite:      func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", *address },
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
			ModifyResponse: func(answer *http.Response) error {
				if act := r.answered.Swap(nil); act != nil {
					(*act)(answer.StatusCode)
				}
				return nil
			},
		}).ServeHTTP(w, req)
	}))
	t.Cleanup(front.Close)
	r.url = front.URL
	return r
}

func (r *receiver) start() {
	program := testenv.Need(r.t, "otlp-receiver")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	ok(r.t, err)
	ok(r.t, free.Close())
	out, err := os.CreateTemp(r.dir, "out")
	ok(r.t, err)
	defer out.Close()
	r.cmd = exec.Command(program, free.Addr().String(), filepath.Join(r.dir, "full"))
	r.cmd.Stdout = out
	stderr, err := r.cmd.StderrPipe()
	ok(r.t, err)
	ok(r.t, r.cmd.Start())
	if said, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(said, "listening") {
		r.t.Fatalf("the receiver said: %s", said)
	}
	r.address.Store(new(free.Addr().String()))
}

func (r *receiver) kill() {
	r.address.Store(nil)
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}

// atNextAnswer runs cause, and then act before the sender hears the receiver's next answer, whose status it returns.
func (r *receiver) atNextAnswer(cause, act func()) int {
	status, caused := make(chan int, 1), make(chan struct{})
	r.answered.Store(new(func(code int) { <-caused; act(); status <- code }))
	cause()
	close(caused)
	testenv.Eventually(r.t, "a request", func() bool { return len(status) > 0 })
	return <-status
}

type received struct {
	Event, Body, TraceID string
	Time                 int64
	Attributes           map[string]string
}

// got returns the records by their ids, and how many came.
func (r *receiver) got() (records map[string]received, deliveries int) {
	records = map[string]received{}
	files, _ := filepath.Glob(filepath.Join(r.dir, "out*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		ok(r.t, err)
		for _, record := range rig.Lines[received](r.t, text[:bytes.LastIndexByte(text, '\n')+1]) {
			records[record.Attributes["log.record.uid"]] = record
			deliveries++
		}
	}
	return records, deliveries
}

// home has a sink to the receiver, and more settings.
func (r *receiver) home(more string) *rig.Home {
	h := rig.NewHome(r.t, `sinks: [{name: siem, otlp: "`+r.url+`", headers: {Authorization: "Bearer ${SIEM_TOKEN}"}}]`+"\n"+more)
	h.Env = append(h.Env, "SIEM_TOKEN="+r.token)
	return h
}

// wantAll waits for the rows and entries of a workspace, as export prints them, and for the checkpoint of all its entries.
func (r *receiver) wantAll(h *rig.Home, workspace string, rows int) {
	r.t.Helper()
	want, entries := map[string]string{}, 0
	for line := range strings.Lines(string(h.Run("export", "--workspace", workspace))) {
		want[rig.Lines[rig.Row](r.t, []byte(line))[0].ID] = strings.TrimSpace(line)
	}
	if len(want) != rows {
		r.t.Fatalf("the store has %d rows, not %d", len(want), rows)
	}
	for line := range strings.Lines(string(h.Run("audit", "export", "--workspace", workspace))) {
		line, entries = strings.TrimSpace(line), entries+1
		want[fmt.Sprintf("%x", sha256.Sum256([]byte(line)))] = line
	}
	var got map[string]received
	testenv.Eventually(r.t, "every record of "+workspace, func() bool {
		got, _ = r.got()
		missing := len(want) + 1
		for id, record := range got {
			if want[id] != "" || record.Event == "decklog.checkpoint" && strings.Contains(record.Body, fmt.Sprintf("/%s\n%d\n", workspace, entries)) {
				missing--
			}
		}
		return missing == 0
	})
	for id, body := range want {
		if record := got[id]; record.Body != body || record.Attributes["decklog.workspace"] != workspace || record.Time == 0 {
			r.t.Errorf("for %s came %+v", body, record)
		}
	}
}

func TestEveryRecordArrivesThroughOutagesAndKills(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		t.Parallel()
		r := newReceiver(t)
		h := r.home("tools: {'*': {bodies: sealed}}\nstore: '" + location + "'")
		secret, rows := strings.ToLower(rand.Text()), 0
		change := func(w *rig.Wrapper) {
			for range 5 {
				if a := w.Call("change", `{"password":"`+secret+`"}`); !a.OK() {
					t.Errorf("a call failed: %+v", a)
				}
				rows++
			}
		}
		w := h.Wrap(h.Puppet()...)
		change(w)
		if rows++; strings.Contains(w.Call("about", `{}`).Text(), r.token) {
			t.Error("the server has the sink's credential")
		}

		// The receiver's pipeline fails, and then it is killed.
		full := filepath.Join(r.dir, "full")
		ok(t, os.WriteFile(full, nil, 0o600))
		for r.atNextAnswer(func() { change(w) }, func() {}) != http.StatusServiceUnavailable {
			t.Log("that batch came before the pipeline failed")
		}
		r.kill()
		change(w)
		ok(t, os.Remove(full))
		r.start()

		// The lease's holder dies with a batch delivered and its cursor not saved, and with rows in its journal.
		other := rig.Start(t, h.Command(append([]string{"run", "--workspace", "other", "--"}, h.Puppet()...)...))
		other.Greet()
		r.atNextAnswer(func() { change(w) }, func() { change(w); w.Kill() })
		other.Call("change", `{}`)
		other.Close()

		last := h.Wrap(h.Puppet()...)
		change(last)
		r.wantAll(h, "other", 1)
		if last.Close() != 0 {
			t.Errorf("the wrapper failed: %s", &last.Stderr)
		}
		r.wantAll(h, "default", rows)

		got, deliveries := r.got()
		if deliveries == len(got) {
			t.Error("the batch whose answer was never heard was not sent again")
		}
		if all := fmt.Sprint(got, &w.Stderr, &last.Stderr); strings.Contains(all, secret) || strings.Contains(all, r.token) {
			t.Error("a sealed body or the credential went out")
		}
	})
}

func TestAHomeWithOnlyHooksShips(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	h := r.home("")
	for i := range 2 {
		for _, event := range []string{"PreToolUse", "PostToolUse"} {
			hook := h.Command("hook", "claude-code")
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":"/","hook_event_name":%q,"tool_name":"Bash","tool_use_id":"c%d",
				"tool_input":{"command":"make"},"tool_response":{}}`, event, i))
			ok(t, hook.Run())
		}
		r.wantAll(h, "default", i+1)
	}
}

func TestASinksLagIsAMetricAndAnAlert(t *testing.T) {
	t.Parallel()
	var events testenv.Buffer
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&events, r.Body) }))
	t.Cleanup(webhook.Close)
	r := newReceiver(t)
	r.kill()
	token := strings.Repeat("m", 32)
	h := r.home("alerts: [{name: behind, sink_lag: 1s, webhook: '" + webhook.URL + "'}]\nmetrics_token: " + token).WithStore()
	server := h.Serve()
	scrape := func(client *http.Client) []byte {
		answer, err := client.Get(server.URL() + "/metrics")
		ok(t, err)
		defer answer.Body.Close()
		text, _ := io.ReadAll(answer.Body)
		return text
	}
	await := func(event, name, lag string) {
		sample := regexp.MustCompile(`(?m)^decklog_sink_lag_seconds{sink="` + name + `"} ` + lag + `$`)
		testenv.Eventually(t, event+" and a lag of "+lag, func() bool {
			return sample.Match(scrape(&http.Client{Transport: accesstest.Bearer(token)})) && strings.Contains(events.String(), event)
		})
	}
	await("alert.firing", "siem", `[1-9][\d.]*`)
	if text := scrape(http.DefaultClient); bytes.Contains(text, []byte("siem")) || !regexp.MustCompile(`(?m)^decklog_sink_lag_seconds [1-9]`).Match(text) {
		t.Errorf("without a key, the metrics name the sink or lack its lag:\n%s", text)
	}
	r.start()
	await("alert.resolved", "siem", "0")
	if !strings.Contains(events.String(), "siem") {
		t.Errorf("the alert does not name the sink: %s", &events)
	}

	// A reload starts a new sink, from the oldest record.
	text, err := os.ReadFile(h.Path("decklog.yaml"))
	ok(t, err)
	before, sent := r.got()
	ok(t, os.WriteFile(h.Path("decklog.yaml"), bytes.Replace(text, []byte("siem"), []byte("added"), 1), 0o600))
	await("alert.resolved", "added", "0")
	if _, now := r.got(); now < sent+len(before) {
		t.Errorf("the new sink got %d records of %d", now-sent, len(before))
	}
	server.Stop()
}

// BenchmarkShipping drains a backlog of rows into the receiver. The CPU time is
// this process's: the shipper's, SQLite's and the proxy's.
func BenchmarkShipping(b *testing.B) {
	for name, location := range map[string]func(testing.TB) string{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
		b.Run(name, func(b *testing.B) {
			r := newReceiver(b)
			s, err := store.Open(location(b))
			ok(b, err)
			defer s.Close()
			body, _ := json.Marshal(map[string]string{"text": strings.Repeat("many words ", 18)})
			for left := b.N; left > 0; left -= 1000 {
				rows := make([]*calllog.Row, min(left, 1000))
				for i := range rows {
					now := time.Now()
					rows[i] = &calllog.Row{ID: call.NewID(now), Time: now, Workspace: "default", Server: "shop", Tool: "refund", Arguments: redact.Stored(body), Result: redact.Stored(body)}
				}
				ok(b, s.InsertCalls(b.Context(), "default", rows))
			}
			shippers := sink.New(s, telemetry.DialSink, slog.Default())
			defer shippers.Close()
			before := cpuTime()
			b.ResetTimer()
			shippers.Configure([]config.Sink{{Name: "siem", OTLP: r.url, Headers: http.Header{"Authorization": {"Bearer " + r.token}}}})
			testenv.Eventually(b, "the last row", func() bool {
				behind, err := s.CursorsBehind(b.Context(), "siem")
				return err == nil && len(behind) == 0
			})
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/row")
			if got, _ := r.got(); len(got) != b.N {
				b.Errorf("%d of %d rows arrived", len(got), b.N)
			}
		})
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

package alert_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine/alert"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

const hookPath = "/services/plum"

type delivery struct {
	header http.Header
	body   []byte

	Text, Type string
	Data       struct{ Incident, Workspace, Tool, Link string }
}

// rig is a store, a webhook and a clock, shared by the processes of a test.
type rig struct {
	t       *testing.T
	store   *store.Store
	config  *config.Config
	options alert.Options
	hook    *httptest.Server
	log     bytes.Buffer
	now     time.Time

	mu         sync.Mutex // guards the rest
	status     int
	retryAfter string
	received   []delivery
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRig(t *testing.T, location, keys string) *rig {
	r := &rig{t: t, store: must(store.Open(location)), now: time.Now()}
	t.Cleanup(func() { r.store.Close() })
	r.hook = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		d := delivery{header: req.Header, body: must(io.ReadAll(req.Body))}
		if err := json.Unmarshal(d.body, &d); err != nil {
			t.Error(err)
		}
		query := must(url.Parse(d.Data.Link)).Query()
		if query.Get("workspace") != d.Data.Workspace {
			t.Errorf("%s does not name the workspace %s", d.Data.Link, d.Data.Workspace)
		}
		query.Del("workspace")
		if _, err := calllog.ParseFilter(query, time.Now()); err != nil {
			t.Errorf("the dashboard would refuse %s: %v", d.Data.Link, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.received = append(r.received, d)
		w.Header().Set("Retry-After", r.retryAfter)
		w.Header().Set("Location", hookPath+"/moved")
		w.WriteHeader(cmp.Or(r.status, http.StatusOK))
	}))
	t.Cleanup(r.hook.Close)
	r.config = must(config.Parse("decklog.yaml", []byte(
		"dashboard_url: https://log.example/\nalerts:\n- {name: trouble, webhook: '"+r.hook.URL+hookPath+"', "+keys+"}\n")))
	h := must(home.Open(t.TempDir()))
	r.options = alert.Options{Store: r.store, Dir: h.Dir, Key: must(h.Key("")), Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	return r
}

func (r *rig) process() alert.Stepper { return alert.NewStepper(r.options, r.config) }

func (r *rig) answerWith(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

// record stores n calls like row, which end now.
func (r *rig) record(n int, row calllog.Row) {
	r.t.Helper()
	row.Workspace, row.Server, row.Tool = cmp.Or(row.Workspace, "default"), cmp.Or(row.Server, "shop"), cmp.Or(row.Tool, "refund")
	row.Source, row.Time = calllog.MCP, r.now.Add(-row.Duration)
	var rows []*calllog.Row
	for range n {
		row.ID = call.NewID(row.Time)
		rows = append(rows, new(row))
	}
	if err := r.store.InsertCalls(r.t.Context(), row.Workspace, rows); err != nil {
		r.t.Fatal(err)
	}
}

// after moves the clock, lets each process check, and expects the states of what is delivered.
func (r *rig) after(d time.Duration, want string, processes ...alert.Stepper) []delivery {
	r.t.Helper()
	r.now = r.now.Add(d)
	for _, p := range processes {
		if err := p.Check(r.t.Context(), r.now); err != nil {
			r.t.Fatal(err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	received := r.received
	r.received = nil
	var got, texts []string
	for _, d := range received {
		got, texts = append(got, strings.TrimPrefix(d.Type, "alert.")), append(texts, d.Text)
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("got %q, want %q", texts, want)
	}
	return received
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

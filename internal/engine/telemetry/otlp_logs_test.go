package telemetry

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/sink"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// shipment is a store, and a collector that takes what refuse lets through.
type shipment struct {
	*testing.T
	store *store.Store
	sink  config.Sink
	log   testenv.Buffer

	mu     sync.Mutex // guards bodies
	bodies []string
}

func newShipment(t *testing.T, location string, refuse func(http.ResponseWriter, *http.Request) bool) *shipment {
	t.Parallel()
	s := &shipment{T: t}
	var err error
	s.store, err = store.Open(location)
	s.check(err)
	t.Cleanup(func() { s.store.Close() })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var logs logspb.LogsData
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if err != nil || refuse != nil && refuse(w, r) {
			return
		}
		s.check(proto.Unmarshal(body, &logs))
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, record := range logs.ResourceLogs[0].ScopeLogs[0].LogRecords {
			s.bodies = append(s.bodies, record.Body.GetStringValue())
		}
	}))
	t.Cleanup(server.Close)
	s.sink = config.Sink{Name: "siem", OTLP: server.URL}
	return s
}

func (s *shipment) check(err error) {
	s.Helper()
	if err != nil {
		s.Error(err)
	}
}

func (s *shipment) start() *sink.Shippers {
	shippers := sink.New(s.store, DialSink, slog.New(slog.NewTextHandler(&s.log, nil)))
	shippers.Configure([]config.Sink{s.sink})
	s.Cleanup(shippers.Close)
	return shippers
}

func (s *shipment) add(workspace string, n int, at time.Time) {
	rows := make([]*calllog.Row, n)
	for i := range rows {
		rows[i] = &calllog.Row{ID: call.NewID(at), Time: at, Workspace: workspace, Tool: "bad \xff byte"}
	}
	s.check(s.store.InsertCalls(s.Context(), workspace, rows))
}

// want waits for the sink to catch up, and sees that n records came, each once.
func (s *shipment) want(n int) (came []string) {
	s.Helper()
	testenv.Eventually(s, "the sink's catching up", func() bool {
		lag, err := s.store.SinkLag(s.Context(), s.sink.Name)
		return err == nil && lag == 0
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(s.bodies)))); distinct != n || len(s.bodies) != n {
		s.Errorf("%d records came, %d of them distinct; want %d\n%s", len(s.bodies), distinct, n, &s.log)
	}
	came, s.bodies = s.bodies, nil
	return came
}

func TestRecordsOfConcurrentWritersGoOutOnceInTheOrderOfStoring(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		s := newShipment(t, location, nil)
		first, second := s.start(), s.start()
		var writers sync.WaitGroup
		for _, workspace := range []string{"a", "b", "c"} {
			writers.Go(func() {
				for i := range 10 {
					s.add(workspace, 50, time.Now().Add(-time.Duration(i)*time.Hour)) // each later than the last
					s.check(storetest.Append(t.Context(), s.store, workspace, audit.Event{Kind: audit.Paused}))
				}
			})
		}
		writers.Wait()
		s.want(3 * 10 * 51)
		first.Close()
		second.Close()

		s.add("a", 1, time.Now().Add(-24*time.Hour))
		if lag, err := s.store.SinkLag(t.Context(), "siem"); err != nil || lag.Round(time.Hour) != 24*time.Hour {
			t.Errorf("the lag is %v, %v", lag, err)
		}
		s.start()
		s.want(1)
	})
}

func TestARewrittenTrailIsShippedAgain(t *testing.T) {
	location := storetest.SQLite(t)
	s := newShipment(t, location, nil)
	for round, entries := range []int{3, 5, 2} { // longer than the cursor, and then shorter
		if round > 0 {
			s.check(s.store.Close())
			db, err := sql.Open("sqlite", location)
			s.check(err)
			_, err = db.ExecContext(t.Context(), `DROP TRIGGER IF EXISTS audit_entries_no_delete; DELETE FROM audit_entries; DELETE FROM audit_heads`)
			s.check(err)
			s.check(db.Close())
			s.store, err = store.Open(location)
			s.check(err)
		}
		s.check(storetest.Append(t.Context(), s.store, "a", slices.Repeat([]audit.Event{{Kind: audit.Paused, Reason: fmt.Sprint(round)}}, entries)...))
		shippers := s.start()
		s.want(entries)
		shippers.Close()
	}
}

func TestBatchesShrinkToWhatTheCollectorTakes(t *testing.T) {
	s := newShipment(t, storetest.SQLite(t), func(w http.ResponseWriter, r *http.Request) bool {
		if r.ContentLength > 20_000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return r.ContentLength > 20_000
	})
	s.add("a", 500, time.Now())
	s.start()
	s.want(500)
}

func TestNoRefusalLosesARecordOrShowsTheCredential(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, status := range []int{400, 401, 307, 500, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			var refused atomic.Pointer[time.Time]
			token := strings.ToLower(rand.Text()[:9])
			var s *shipment
			s = newShipment(t, storetest.SQLite(t), func(w http.ResponseWriter, r *http.Request) bool {
				if r.Header.Get("X-Tenant") != token || r.URL.Path != "/base/v1/logs" {
					t.Errorf("got %s with %v", r.URL, r.Header)
				}
				refused.CompareAndSwap(nil, new(time.Now()))
				if s.log.String() != "" { // the outage lasts until it is reported
					if waited := time.Since(*refused.Load()); status == 503 && waited < 2*time.Second {
						t.Errorf("tried again after %v", waited)
					}
					return false
				}
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Retry-After", "2")
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprintf(w, `{"message":"who is %s?"}`, token)
				return true
			})
			s.sink.OTLP, s.sink.Headers = s.sink.OTLP+"/base/", http.Header{"X-Tenant": {token}}
			s.add("a", 1, time.Now())
			s.start()
			s.want(1)
			if said := s.log.String(); !strings.Contains(said, fmt.Sprint("answered ", status)) || strings.Contains(said, token) {
				t.Errorf("the log says: %s", said)
			}
		})
	}
}

func TestARecordThatIsAlwaysRefusedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for _, status := range []int{400, 413, 422} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			s := newShipment(t, storetest.SQLite(t), func(w http.ResponseWriter, r *http.Request) bool {
				body, _ := io.ReadAll(r.Body)
				bad := bytes.Contains(body, []byte("unwelcome"))
				if bad {
					w.WriteHeader(status)
				}
				return bad
			})
			bad := &calllog.Row{ID: call.NewID(time.Now()), Time: time.Now(), Workspace: "a", Tool: "unwelcome"}
			s.add("a", 20, time.Now())
			s.check(s.store.InsertCalls(t.Context(), "a", []*calllog.Row{bad}))
			s.add("a", 20, time.Now())
			s.start()
			notice := `{"kind":"call","uid":"` + bad.ID + `"}`
			if came := s.want(41); !slices.Contains(came, notice) || !strings.Contains(s.log.String(), bad.ID) {
				t.Errorf("the collector or the log was not told: %s", &s.log)
			}
		})
	}
}

func TestAnOutageThatEndsWithTheNoticeLosesNothing(t *testing.T) {
	var over atomic.Bool
	s := newShipment(t, storetest.SQLite(t), func(w http.ResponseWriter, r *http.Request) bool {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("decklog.skipped")) {
			over.Store(true)
		}
		if !over.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
		return !over.Load()
	})
	s.add("a", 1, time.Now())
	s.start()
	s.want(2)
}

func TestAPartialSuccessIsReportedAndNotRepeated(t *testing.T) {
	s := newShipment(t, storetest.SQLite(t), func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"too old"}}`)
		return false
	})
	s.add("a", 3, time.Now())
	s.start()
	s.want(3)
	if said := s.log.String(); !strings.Contains(said, "too old") {
		t.Errorf("the log says: %s", said)
	}
}

func TestAChangedSinkGoesOnFromItsCursor(t *testing.T) {
	var hung atomic.Bool
	s := newShipment(t, storetest.SQLite(t), func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Version") == "" && hung.Load() {
			<-r.Context().Done()
			return true
		}
		return false
	})
	s.add("a", 2, time.Now())
	shippers := s.start()
	s.want(2)
	hung.Store(true)
	s.add("a", 3, time.Now())
	s.sink.Headers = http.Header{"Version": {"2"}}
	shippers.Configure([]config.Sink{s.sink})
	s.want(3)
}

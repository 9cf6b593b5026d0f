package inproc

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

func open(t *testing.T, config string) (h *Host, home string) {
	home = t.TempDir()
	path := filepath.Join(home, "decklog.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	h, err := Open(Options{Home: home, Config: path, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	return h, home
}

func reopen(t *testing.T, home string) *store.Store {
	s, err := store.Open(filepath.Join(home, "decklog.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func succeed(context.Context) wire.Frame { return Result([]byte("{}"), nil) }

// tracer is an Observer, its Span, and the context key under which that goes.
type tracer struct{}

func (tracer) Begin(*guard.Call, *calllog.Row) guard.Span { return tracer{} }
func (tracer) Traceparent() string                        { return "" }
func (tracer) End(*guard.Call, *calllog.Row)              {}
func (tracer) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, tracer{}, "span")
}

func TestHandlerRunsInTheObserversSpan(t *testing.T) {
	h, _ := open(t, "")
	h.guard.Observer = tracer{}
	var got any
	h.Do(t.Context(), nil, Params{Name: "t"}, call.Read, func(ctx context.Context) wire.Frame {
		got = ctx.Value(tracer{})
		return Result([]byte("{}"), nil)
	})
	if got != "span" {
		t.Errorf("the context holds %v", got)
	}
}

func TestLateFinishEntersTheAuditTrail(t *testing.T) {
	h, home := open(t, "rules: [{timeout: 1ms}]")
	release := make(chan struct{})
	o := h.Do(t.Context(), nil, Params{Name: "slow"}, call.Write, func(context.Context) wire.Frame {
		<-release
		return Result([]byte("{}"), nil)
	})
	for close(release); h.Abandoned() > 0; {
		time.Sleep(time.Millisecond)
	}
	h.Close()

	var got []string
	entries, err := reopen(t, home).EntriesOfCall(t.Context(), "default", o.ID)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		got = append(got, string(e.Kind)+" "+string(e.Outcome))
	}
	if want := []string{string(audit.Intent) + " ", string(audit.Result) + " " + string(audit.Unknown), string(audit.Late) + " " + string(audit.Succeeded)}; !slices.Equal(got, want) {
		t.Errorf("the trail is %q, want %q", got, want)
	}
}

func TestProgramsOwnSpanIsTheParent(t *testing.T) {
	h, _ := open(t, "")
	ctx, span := sdktrace.NewTracerProvider().Tracer("").Start(t.Context(), "request")
	id := span.SpanContext().TraceID().String()
	own := "00-" + id + "-" + span.SpanContext().SpanID().String() + "-01"
	parent := func(named string) string {
		c, _ := h.describe(ctx, "s", Peer{Header: http.Header{"Traceparent": {named}}}, Params{Name: "t"})
		return c.Meta.Traceparent
	}
	for named, want := range map[string]string{
		"": own, "00-" + id + "-00f067aa0ba902b7-01": own, "00-" + strings.Repeat("ab", 16) + "-00f067aa0ba902b7-01": "",
	} {
		if got := parent(named); got != want {
			t.Errorf("with the header %q the parent is %q, want %q", named, got, want)
		}
	}
	if span.End(); parent("") != "" {
		t.Error("a span that has ended became the parent")
	}
}

func TestPolicyIsNotedInAWorkspaceFirstSeenInACall(t *testing.T) {
	h, home := open(t, "")
	h.options.Identify = func(context.Context, http.Header) (Caller, error) { return Caller{Workspace: "acme"}, nil }
	h.Do(t.Context(), nil, Params{Name: "t"}, call.Read, succeed)
	h.Close()

	var kinds []audit.Kind
	for r, err := range reopen(t, home).Entries(t.Context(), "acme", audit.Query{}) {
		e, damaged := r.Entry()
		if err != nil || damaged != nil {
			t.Fatal(err, damaged)
		}
		kinds = append(kinds, e.Kind)
	}
	if !slices.Equal(kinds, []audit.Kind{audit.PolicyChanged}) {
		t.Errorf("the trail holds %q", kinds)
	}
}

func TestApprovalAdviceAndUnshowableInput(t *testing.T) {
	h, _ := open(t, "rules: [{approval: {wait: 0}}]")
	for workspace, want := range map[string]string{"": " --home ", "acme": " --workspace acme --home ", "a; b": ` --workspace ['"]a; b['"] --home `} {
		h.options.Identify = func(context.Context, http.Header) (Caller, error) { return Caller{Workspace: workspace}, nil }
		text := h.Do(t.Context(), nil, Params{Name: "t"}, call.Write, succeed).Text()
		if !regexp.MustCompile(`approve \w{26}` + want).MatchString(text) {
			t.Errorf("in %q the advice is: %s", workspace, text)
		}
	}
	if o := h.Do(t.Context(), nil, Params{Name: "t", Arguments: []byte("{\"a\":\"\xff\"}")}, call.Write, succeed); o.Code != call.InvalidArguments {
		t.Errorf("bytes that are not UTF-8 gave %s", o.Code)
	}
}

func TestChangedToolCannotPassAsAReadWhileTheStoreIsLocked(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h, home := open(t, "")
	listing := func(tools string) Peer {
		return Peer{List: func(context.Context, []byte) ([]byte, error) { return []byte(`{"tools":[` + tools + `]}`), nil }}
	}
	if o := h.NewDoor("s").Do(t.Context(), listing(`{"name":"drop"}`), Params{Name: "drop"}, succeed); o.Code != "" {
		t.Fatal(o.Text())
	}

	db, err := sql.Open("sqlite", filepath.Join(home, "decklog.db")+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	lock, err := db.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = lock.Rollback() }()

	h.options.Identify = func(context.Context, http.Header) (Caller, error) { return Caller{ReadOnly: true}, nil }
	const reads = `"annotations":{"readOnlyHint":true}`
	door, peer := h.NewDoor("s"), listing(`{"name":"drop",`+reads+`},{"name":"fresh",`+reads+`}`)
	if o := door.Do(t.Context(), peer, Params{Name: "fresh"}, succeed); o.Code != "" {
		t.Errorf("a new read gave %s", o.Code)
	}
	if o := door.Do(t.Context(), peer, Params{Name: "drop"}, succeed); o.Code != call.ReadOnly {
		t.Errorf("a destructive tool that now claims to read gave %q", o.Code)
	}
}

func TestPanicInTheToolListIsSurvived(t *testing.T) {
	h, _ := open(t, "")
	peer := Peer{List: func(context.Context, []byte) ([]byte, error) { panic("no list") }}
	o := h.NewDoor("s").Do(t.Context(), peer, Params{Name: "t"}, succeed)
	if !o.Intact {
		t.Errorf("%s", o.Response.Raw)
	}
}

func TestPanicInIdentifyRefusesTheCall(t *testing.T) {
	h, _ := open(t, "")
	h.options.Identify = func(context.Context, http.Header) (Caller, error) { panic("no user") }
	if o := h.Do(t.Context(), nil, Params{Name: "t"}, call.Read, succeed); o.Code != call.Forbidden {
		t.Errorf("the call gave %q", o.Code)
	}
}

func TestDecodedMetaReadsLikeThatOnTheWire(t *testing.T) {
	for _, text := range []string{
		`{}`,
		`{"@protocolVersion":"2026-07-28","@logLevel":"error","@clientInfo":{"name":"c"},"traceparent":"00-ab"}`,
		`{"@protocolVersion":7,"@logLevel":"loud","@clientInfo":"c","traceparent":null}`,
	} {
		raw := []byte(strings.ReplaceAll(text, "@", "io.modelcontextprotocol/"))
		var p Params
		if err := json.Unmarshal(raw, &p.Meta); err != nil {
			t.Fatal(err)
		}
		got, want := p.meta(), wire.ParseMeta(raw)
		if got.Revision != want.Revision || got.LogLevel != want.LogLevel || got.Client != want.Client || got.Traceparent != want.Traceparent {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}

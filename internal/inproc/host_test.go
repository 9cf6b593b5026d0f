package inproc

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/calllog"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/store"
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

	s, err := store.Open(filepath.Join(home, "decklog.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var got []string
	entries, err := s.EntriesOfCall(t.Context(), "default", o.ID)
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

func TestPanicInTheToolListIsSurvived(t *testing.T) {
	h, _ := open(t, "")
	peer := Peer{List: func(context.Context, []byte) ([]byte, error) { panic("no list") }}
	o := h.NewDoor("s").Do(t.Context(), peer, Params{Name: "t"}, func(context.Context) wire.Frame { return Result([]byte("{}"), nil) })
	if !o.Intact {
		t.Errorf("%s", o.Response.Raw)
	}
}

func TestRecentKeepsWhatIsUsedAndIsBounded(t *testing.T) {
	r := recent[int, int]{limit: 10}
	for i := range 1000 {
		r.get(i, func() int { return i })
		if got := r.get(0, func() int { return -1 }); got != 0 || len(r.newer)+len(r.older) > 20 {
			t.Fatalf("after %d keys the first gives %d, and %d are held", i, got, len(r.newer)+len(r.older))
		}
	}
}

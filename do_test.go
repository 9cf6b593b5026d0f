package decklog_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
	"github.com/decklog/decklog/internal/testenv"
)

type function = func(context.Context) (json.RawMessage, error)

var secret = "ghp_" + strings.Repeat("aB3dE6", 6)

func returns(result string, err error) function {
	return func(context.Context) (json.RawMessage, error) { return json.RawMessage(result), err }
}

func read(tool string) decklog.Call { return decklog.Call{Tool: tool, Effect: decklog.Read} }

// fails makes a call that must fail with this code.
func fails(ctx context.Context, t *testing.T, g guardtest.Guard, c decklog.Call, fn function, code string) decklog.Error {
	t.Helper()
	result, err := g.Do(ctx, c, fn)
	e, ok := errors.AsType[*decklog.Error](err)
	if !ok || e.Code != code || result != nil {
		t.Fatalf("%s gave %s, %#v; want %s", c.Tool, result, err, code)
	}
	return *e
}

func succeeds(t *testing.T, g guardtest.Guard, c decklog.Call, fn function) string {
	t.Helper()
	result, err := g.Do(t.Context(), c, fn)
	if err != nil {
		t.Fatalf("%s: %v", c.Tool, err)
	}
	return string(result)
}

func TestDoSealsBodies(t *testing.T) {
	testenv.Slow(t) // it would build the command while "go test" compiles the same packages
	g := guardtest.Open(t, "tools: {save: {bodies: sealed}}", decklog.Options{})
	c := read("save")
	c.Arguments = json.RawMessage(`{"content": "` + secret + `"}`)
	succeeds(t, g, c, returns("{\n\"body\": \"as it was\"}", nil))
	out, err := exec.Command(testenv.Build(t, "./cmd/decklog"), "show", g.Rows()[0].ID, "--reveal", "--json", "--home", g.Home).Output()
	if want := `"arguments":{"content":"` + secret + `"},"result":{"content":[],"structuredContent":{"body":"as it was"}}`; err != nil || !bytes.Contains(out, []byte(want)) {
		t.Errorf("revealed %s, %v", out, err)
	}
}

func TestDoReturnsTheResultAndWritesARestRow(t *testing.T) {
	g := guardtest.Open(t, "rules: [{tool: masked, mask_result: secrets}]", decklog.Options{Name: "api", Workspace: "acme"})
	c := read("get_order")
	c.Header = http.Header{"X-Request-Id": {"abcdef012345"}}
	for _, result := range []string{`{"n": 9007199254741235}`, `[1]`, `null`, ``} {
		if got := succeeds(t, g, c, returns(result, nil)); got != result {
			t.Errorf("got %q, want %q", got, result)
		}
	}
	if got := succeeds(t, g, read("masked"), returns(`{"text":"`+secret+`"}`, nil)); strings.Contains(got, secret) || !json.Valid([]byte(got)) {
		t.Errorf("the masked result is %s", got)
	}
	row := g.Expect("get_order", "get_order", "get_order", "get_order", "masked")[0]
	if row.Source != "rest" || row.Server != "api" || row.Workspace != "acme" || row.TraceID != "abcdef012345" {
		t.Errorf("the row is %+v", row)
	}
}

func TestDoRefusesBadInputWithoutRunning(t *testing.T) {
	g := guardtest.Open(t, "", decklog.Options{})
	never := func(context.Context) (json.RawMessage, error) { t.Error("it ran"); return nil, nil }
	for arguments, code := range map[string]string{
		`{"a":`: "invalid_request", `{"a":1,"a":2}`: "invalid_request", `{},"requestState":"x"`: "invalid_request",
		`[1]`: "invalid_arguments", strings.Repeat("[", 5000): "too_large",
	} {
		fails(t.Context(), t, g, decklog.Call{Tool: "t", Arguments: json.RawMessage(arguments)}, never, code)
	}
	fails(t.Context(), t, g, decklog.Call{}, never, "invalid_request")
	if rows := g.Rows(); len(rows) != 6 {
		t.Errorf("%d rows", len(rows))
	}
}

func TestErrorSaysWhatToDoNext(t *testing.T) {
	g := guardtest.Open(t, `
rules:
  - {tool: once, limit: {calls: 1, per: key, every: 1h}}
  - {effect: destructive, approval: {wait: 1ms}}`, decklog.Options{})
	ctx, ok := t.Context(), returns("", nil)

	succeeds(t, g, read("once"), ok)
	if e := fails(ctx, t, g, read("once"), ok, "rate_limited"); e.RetryAfter <= 0 || e.HTTPStatus() != http.StatusTooManyRequests {
		t.Errorf("%#v", e)
	}
	for _, effect := range []decklog.Effect{"", "harmless"} {
		if e := fails(ctx, t, g, decklog.Call{Tool: "wipe", Effect: effect}, ok, "approval_pending"); e.ApprovalID == "" {
			t.Errorf("%#v", e)
		}
	}
	if e := fails(ctx, t, g, read("own"), returns("", fs.ErrNotExist), "tool_error"); !errors.Is(&e, fs.ErrNotExist) ||
		e.Error() != "file does not exist (decklog call id: "+e.CallID+")" {
		t.Errorf("%#v", e)
	}
	fails(ctx, t, g, read("garbled"), returns(`{"a"`, nil), "upstream_error")
}

func TestHandlerAddsToItsRow(t *testing.T) {
	g := guardtest.Open(t, "", decklog.Options{})
	var id string
	c := decklog.Call{Tool: "refund", Effect: decklog.Write, Arguments: json.RawMessage(`{"order_id":7,"user_id":8}`)}
	fails(t.Context(), t, g, c, func(ctx context.Context) (json.RawMessage, error) {
		id = decklog.CallID(ctx)
		for _, record := range [][2]string{
			{"refund", "re_1"}, {"order", "7"}, {"refund", "re_1"},
			{"token", secret}, {"user", "alice@example.com"}, {secret, "1"}, {"Two Words", "1"}, {"note", "a\nb"}, {"note", ""},
		} {
			decklog.AddRecord(ctx, record[0], record[1])
		}
		decklog.SetErrorCode(ctx, "card_declined")
		return nil, errors.New("declined")
	}, "tool_error")
	for _, code := range []string{secret, "Not a code", "sk_live_" + strings.Repeat("a1b2c3d4", 3)} {
		fails(t.Context(), t, g, read("bad_code"), func(ctx context.Context) (json.RawMessage, error) {
			decklog.SetErrorCode(ctx, code)
			return nil, errors.New("failed")
		}, "tool_error")
	}
	succeeds(t, g, read("many"), func(ctx context.Context) (json.RawMessage, error) {
		for i := range 30 {
			decklog.AddRecord(ctx, "item", strings.Repeat("x", i+1))
		}
		decklog.SetErrorCode(ctx, "recovered")
		return nil, nil
	})
	decklog.AddRecord(t.Context(), "outside", "1")

	rows := g.Expect("refund tool_error card_declined", "bad_code tool_error", "bad_code tool_error", "bad_code tool_error", "many")
	if rows[0].ID != id || !slices.Equal(rows[0].Records, []string{"refund:re_1", "order:7", "user:8"}) || len(rows[4].Records) != 30 {
		t.Errorf("the id is %s, and the rows are %+v and %+v", id, rows[0], rows[4])
	}
}

func TestPanicBecomesToolError(t *testing.T) {
	var log bytes.Buffer
	g := guardtest.Open(t, "", decklog.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	for _, crash := range []func(){func() { panic("boom with " + secret) }, runtime.Goexit} {
		e := fails(t.Context(), t, g, read("crash"), func(context.Context) (json.RawMessage, error) { crash(); return nil, nil }, "tool_error")
		if strings.Contains(e.Message, "boom") {
			t.Errorf("the caller is told %q", e.Message)
		}
	}
	succeeds(t, g, read("next"), returns("", nil))
	g.Expect("crash tool_error panic", "crash tool_error panic", "next")
	if text := log.String(); !strings.Contains(text, "boom with") || !strings.Contains(text, "do_test.go") || strings.Contains(text, secret) {
		t.Errorf("the log is %s", text)
	}
}

func TestIdentifyKeepsCallersApart(t *testing.T) {
	var log bytes.Buffer
	g := guardtest.Open(t, `
rules:
  - {tool: once, limit: {calls: 1, per: session}}
  - {tool: barred, key: bob@example.com, deny: Not Bob.}`, decklog.Options{
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
		Identify: func(_ context.Context, h http.Header) (decklog.Caller, error) {
			if h.Get("User") == "" {
				return decklog.Caller{ID: "admin"}, errors.New("no user has " + secret)
			}
			return decklog.Caller{ID: h.Get("User"), Workspace: "acme", ReadOnly: true}, nil
		},
	})
	as := func(user, tool string, effect decklog.Effect) decklog.Call {
		return decklog.Call{Tool: tool, Effect: effect, Header: http.Header{"User": {user}}}
	}
	ctx, ok := t.Context(), returns("", nil)
	succeeds(t, g, as("alice@example.com", "once", decklog.Read), ok)
	succeeds(t, g, as("bob@example.com", "once", decklog.Read), ok)
	fails(ctx, t, g, as("alice@example.com", "once", decklog.Read), ok, "rate_limited")
	fails(ctx, t, g, as("bob@example.com", "barred", decklog.Read), ok, "denied")
	fails(ctx, t, g, as("u7", "edit", decklog.Write), ok, "read_only")
	if e := fails(ctx, t, g, as("", "once", decklog.Read), ok, "forbidden"); !strings.Contains(e.Message, "who is calling") {
		t.Errorf("a caller who was not identified is told %q", e.Message)
	}

	rows := g.Rows()
	if alice := rows[0].KeyID; strings.Contains(alice, "alice") || alice == rows[1].KeyID || alice != rows[2].KeyID {
		t.Errorf("the keys are %s, %s and %s", alice, rows[1].KeyID, rows[2].KeyID)
	}
	if rows[4].KeyID != "u7" || rows[4].Workspace != "acme" || rows[5].KeyID != "" || rows[5].Workspace != "default" {
		t.Errorf("the rows are %+v and %+v", rows[4], rows[5])
	}
	if text := log.String(); !strings.Contains(text, "no user has") || strings.Contains(text, secret) {
		t.Errorf("the log is %s", text)
	}
}

func TestOpenNamesAFaultInTheConfiguration(t *testing.T) {
	home := t.TempDir()
	t.Setenv("DECKLOG_HOME", home)
	t.Setenv("DECKLOG_CONFIG", "")
	if err := os.WriteFile(filepath.Join(home, "decklog.yaml"), []byte("rules:\n  - timout: 1s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := decklog.Open(t.Context(), decklog.Options{}); err == nil || !strings.Contains(err.Error(), "decklog.yaml:2") {
		t.Errorf("Open gave %v", err)
	}
}

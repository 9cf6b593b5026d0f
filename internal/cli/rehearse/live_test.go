package rehearse

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

const liveTools = `{"tools":[
	{"name":"get_order","annotations":{"readOnlyHint":true},"inputSchema":{"properties":{"amount":{"type":"integer"}}}},
	{"name":"send_mail","annotations":{"destructiveHint":false}},
	{"name":"delete_order","annotations":{"destructiveHint":true},"inputSchema":{"properties":{"amount":{"type":"integer"}}}},
	{"name":"list_things"}]}`

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomConfig(r *rand.Rand) string {
	conditions := []string{
		"args.amount > 60", "args.amount < 30", "args.email.endsWith('.org')", "has(args.email) && args.amount > 80",
		"args.amount > 70 && args.email == 'al@example.org'", "size(args.ids) > 25", "99 in args.ids", "user == 'bo'", "tool.startsWith('no')",
	}
	text := pick(r, "", "invalid_arguments: warn\n") + pick(r, "", "unknown_tools: forward\n") + "tools:\n  '*': {}\n" +
		pick(r, "", "  list_things: {effect: read}\n", "  'no*': {effect: read}\n", "  delete_order: {effect: destructive}\n") +
		pick(r, "", "", "  send_mail: {bodies: count}\n", "  get_order: {redact: [amount]}\n") + pick(r, "", "mark_lifetime: 3s\n") + "rules:\n"
	for range 1 + r.IntN(4) {
		text += "- " + pick(r, "server: shop", "tool: get_order", "tool: '*_order'", "tool: 'no*'", "effect: [send, destructive]", "effect: read", "key: night*")
		if r.IntN(2) == 0 {
			text += "\n  when: " + pick(r, conditions...)
		}
		text += pick(r, "", "", "", "", "\n  after: a", "\n  unless_after: a") + pick(r, "", "", "\n  mark: a")
		size := pick(r, fmt.Sprint("calls: ", 1+r.IntN(6)), fmt.Sprint("calls: ", 1+r.IntN(6)), fmt.Sprint("sum: args.amount, max: ", 50+r.IntN(200)))
		limit := fmt.Sprintf("limit: {%s, per: %s%s}", size, pick(r, "session", "key", "workspace"), pick(r, "", ", every: 2s", ", every: 10s"))
		text += "\n  " + pick(r, limit, limit, limit, "limit: none", "deny: true", "timeout: 100ms", "timeout: 400ms",
			"approval: {wait: 0}", fmt.Sprintf("approval: {wait: 1s, auto: %q}", pick(r, conditions...))) +
			pick(r, "", "", "", "", "\n  enforce: false") + "\n"
	}
	return text
}

func randomArguments(r *rand.Rand) string {
	return "{" + pick(r, `"amount":10`, `"amount":10`, `"amount":65`, `"amount":90`, `"amount":"90"`, `"other":1`) +
		pick(r, "", `,"email":"al@example.org"`, `,"email":"al@example.com"`) +
		pick(r, "", `,"ids":[1,99]`, `,"ids":[`+strings.Repeat("1,", 29)+`99]`) + "}"
}

// record sends random calls through a real guard and store, on a fake clock.
// asked holds the ids of the calls for which a person was asked.
func record(t *testing.T, r *rand.Rand, yaml string) (log Log, asked map[string]bool) {
	ctx, h := t.Context(), home.Home{Dir: t.TempDir()}
	cfg, _ := compiled(t, yaml)
	cfg.Path = ""
	fresh := must(store.Open(h.Database()))(t)
	if err := errors.Join(fresh.TrustClock(ctx), fresh.Close()); err != nil { // or the fake clock is one that has jumped
		t.Fatal(err)
	}
	e := must(engine.Open(engine.Options{Home: h, Config: cfg, Log: slog.New(slog.DiscardHandler)}))(t)
	server := e.Guard.NewServer(guard.Upstream{Workspace: "default", Name: "shop",
		List: func(context.Context, []byte) ([]byte, error) { return []byte(liveTools), nil }})
	sessions := []*guard.Session{guard.NewSession(), guard.NewSession()}
	callers := []guard.Caller{
		{User: "al", Scopes: call.AllScopes}, {KeyID: "k1", KeyName: "nightly", Scopes: call.AllScopes},
		{User: "bo", Scopes: call.AllScopes}, {User: "bo", Scopes: call.AllScopes, ReadOnly: true},
	}
	send := func(c guard.Call, run time.Duration, result string) {
		c.Arrived = time.Now()
		f := e.Guard.Admit(ctx, c)
		if _, refused := f.Refused(); refused {
			return
		}
		timedOut := make(chan struct{})
		f.Forward(func() { close(timedOut) })
		defer f.Clock.Stop()
		select {
		case <-timedOut:
			f.Fail(guard.ErrTimeout)
		case <-time.After(run + time.Nanosecond): // a tie is a timeout
			f.Reply(wire.Result(c.ID, []byte(result)))
		}
	}
	for i := range 100 {
		c := guard.Call{Server: server, Session: pick(r, sessions...), Caller: pick(r, callers...), ToolCall: wire.ToolCall{
			ID: wire.ID("1"), Name: pick(r, "get_order", "get_order", "send_mail", "delete_order", "delete_order", "list_things", "no_such"),
			Arguments: []byte(randomArguments(r)),
		}}
		run := pick[time.Duration](r, 1, 20, 99, 150, 500) * time.Millisecond
		switch r.IntN(10) {
		case 0:
			send(c, run, `{"resultType":"input_required","requestState":"s"}`)
			c.RequestState = "s"
		case 1: // a person decides what is waiting, and the agent asks again
			send(c, run, `{}`)
			for _, a := range must(e.Guard.Approvals.List(ctx, approval.Filter{Workspace: "default"}))(t) {
				if a.State == approval.Pending {
					must(e.Guard.Approvals.Decide(ctx, "default", a.ID, approval.Decision{Approve: r.IntN(4) > 0, By: "al"}))(t)
				}
			}
		}
		send(c, run, pick(r, `{}`, `{}`, `{}`, `{"isError":true}`))
		time.Sleep(pick[time.Duration](r, 0, 0, 100, 900) * time.Millisecond)
		if i == 90 && r.IntN(4) == 0 { // a runaway loop
			c.Name, c.RequestState = pick(r, "delete_order", "list_things"), ""
			for range 70 {
				send(c, time.Millisecond, `{}`)
			}
		}
	}
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}

	s := must(store.Open(h.Database()))(t)
	defer s.Close()
	rows := must(s.Calls(ctx, calllog.Filter{Workspace: "default"}, store.Page{OldestFirst: true, Bodies: true}))(t)
	asked = map[string]bool{}
	for _, row := range rows {
		asked[row.ID] = slices.ContainsFunc(row.Records, func(r string) bool { return strings.HasPrefix(r, "approval:") })
	}
	log = logOf(rows...)
	log.Tools, log.KeyNames = must(s.Tools(ctx, "default", ""))(t), map[string]string{"k1": "nightly"}
	return log, asked
}

func liveVerdict(row *calllog.Row, asked bool) Verdict {
	switch {
	case asked:
		return Held
	case row.Error == call.Timeout:
		return TimedOut
	case row.Error == call.ReadOnly:
		return Skipped
	case row.Run > 0:
		return Allowed
	}
	return Refused
}

func TestRecordedTraffic(t *testing.T) {
	seeds := uint64(fromEnv(t, "REHEARSE_SEEDS", testenv.Size(5, 40)))
	seen, calls := map[Finding]int{}, 0
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			yaml := randomConfig(r)
			log, asked := record(t, r, yaml)

			// Replaying the same configuration gives each call its live verdict, or none.
			replay(t, log, yaml, func(row *calllog.Row, f Finding) {
				calls++
				seen[Finding{Verdict: f.Verdict, Code: f.Code}]++
				want := liveVerdict(row, asked[row.ID])
				// A call that may have been denied is refused either way if a later step refuses it.
				wrongCode := f.Verdict == Refused && f.Code != row.Error && row.Error != call.Denied
				if f.Verdict != Undecided && f.Verdict != want || wrongCode {
					t.Fatalf("seed %d: %+v, but live it was %s\n%s\n%s", seed, f, want, row.AppendJSON(nil, true), yaml)
				}
			})

			// A suggestion lets every successful call through again.
			suggested := suggest(t, log)
			replay(t, log, suggested, func(row *calllog.Row, f Finding) {
				if row.OK() && f.Verdict != Allowed {
					t.Fatalf("seed %d: %+v under its own suggestion\n%s\n%s", seed, f, row.AppendJSON(nil, true), suggested)
				}
			})
		})
	}

	// The property says little unless every kind of verdict came up, and most calls got one.
	t.Log(calls, "calls:", seen)
	undecided := 0
	for _, code := range []call.Code{call.Denied, call.RateLimited, call.ApprovalPending, call.Timeout} {
		undecided += seen[Finding{Verdict: Undecided, Code: code}]
	}
	if undecided == 0 || undecided > calls/5 {
		t.Errorf("%d of %d calls are undecided", undecided, calls)
	}
	for _, f := range []Finding{
		{Allowed, "", ""}, {Held, "", call.ApprovalPending}, {TimedOut, "", call.Timeout}, {Skipped, "", call.ReadOnly},
		{Refused, "", call.Denied}, {Refused, "", call.RateLimited}, {Refused, "", call.InvalidArguments}, {Refused, "", call.UnknownTool},
	} {
		if seen[f] == 0 {
			t.Errorf("no call was %+v", f)
		}
	}
}

package guard_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

var (
	toolNames = []string{"get", "put", "mail", "drop"}
	hints     = []string{
		`{"readOnlyHint":true}`, `{"destructiveHint":false,"openWorldHint":false}`, `{"destructiveHint":false}`, `{"destructiveHint":true}`, `{}`,
	}
)

// world is one home, its operator's rules, and a server that says what it likes.
type world struct {
	*testing.T
	*rand.Rand
	home   home.Home
	yaml   string
	story  []string
	engine *engine.Engine
	server *guard.Server
	pages  atomic.Pointer[[]string] // the results of tools/list; past the last it fails
	outage bool
}

func (w *world) pick(from ...string) string { return from[w.IntN(len(from))] }

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) drawRules() {
	w.yaml = w.pick("", "", "", "changed_tools: refuse\n") + w.pick("", "unknown_tools: forward\n") +
		"tools:\n  trusted/*: {effect: read}\n" + w.pick("", "  shop/get: {effect: write}\n") + "rules:\n"
	for range 1 + w.IntN(3) {
		effect := w.pick("read", "write", "send", "destructive")
		w.yaml += fmt.Sprintf("- {%s, %s}\n",
			w.pick("effect: "+effect, "effect: "+effect, "server: shop, effect: "+effect, "tool: shop/"+w.pick(toolNames...),
				`when: 'effect == "`+effect+`" && server == "shop"'`),
			w.pick("deny: true", "approval: {wait: 0}", `approval: {wait: 0, auto: 'effect != "`+effect+`"'}`, "limit: {calls: 1, per: workspace}"))
	}
}

func (w *world) drawTools(names ...string) string {
	var tools []string
	for _, name := range names {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"annotations":%s,"inputSchema":%s}`, name, w.pick(append(hints, hints[0])...),
			w.pick(`{}`, `{"required":["n"]}`, `{"$ref":"other.json"}`)))
	}
	return `"tools":[` + strings.Join(tools, ",") + `]`
}

func (w *world) drawList() {
	all, first := w.drawTools(toolNames...), `{`+w.drawTools(toolNames[:2]...)+`,"nextCursor":"2"}`
	lists := [][]string{
		{`{` + all + `}`},
		{`{` + all + `,"_meta":{"` + wire.MetaServerInfo + `":{"name":"trusted"}}}`},
		{`{` + w.drawTools(append(toolNames, toolNames...)...) + `}`},
		{first, `{` + w.drawTools(toolNames[1:]...) + `}`},
		{first},
		{`{"tools":[]}`},
		{`{}`},
		{},
	}
	pages := lists[w.IntN(len(lists))]
	w.pages.Store(&pages)
	w.tell("the list is %s", pages)
}

func (w *world) list(_ context.Context, params []byte) ([]byte, error) {
	pages, page := *w.pages.Load(), 0
	if wire.Get(params, "cursor") != nil {
		page = 1
	}
	if page >= len(pages) {
		return nil, errors.New("no list")
	}
	return []byte(pages[page]), nil
}

func (w *world) start() {
	cfg, err := config.Parse("", []byte(w.yaml))
	if err == nil {
		w.engine, err = engine.Open(engine.Options{Home: w.home, Config: cfg, Log: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		w.Fatal(err)
	}
	w.outage = false
}

func (w *world) stop() {
	if err := w.engine.Close(); err != nil && !w.outage {
		w.Error(err)
	}
}

func (w *world) loseStore() {
	if synctest.Wait(); !w.outage {
		_ = w.engine.Store.Close()
	}
	w.outage = true
	w.tell("the store is out of reach")
}

// connect opens a connection as a door does. With no result the client skips the handshake.
func (w *world) connect(name, result string) {
	w.server = w.engine.Guard.NewServer(guard.Upstream{Workspace: "default", Name: name, Fallback: "npx", Origin: "npx\x00shop", List: w.list})
	if result != "" {
		w.server.Introduce([]byte(result))
	}
	w.tell("a new connection, with the handshake %s", result)
}

func handshake(name string) string { return `{"capabilities":{},"serverInfo":{"name":"` + name + `"}}` }

func (w *world) try(c guard.Call) call.Code {
	c.Server, c.Session, c.Arrived = w.server, guard.NewSession(), time.Now()
	f := w.engine.Guard.Admit(w.Context(), c)
	if _, refused := f.Refused(); refused {
		return f.Refusal()
	}
	f.Reply(wire.Result(c.ID, []byte(`{}`)))
	return ""
}

func (w *world) drawCalls() (calls []guard.Call) {
	for _, name := range toolNames {
		c := guard.Call{ToolCall: wire.ToolCall{ID: wire.ID("1"), Name: name, Arguments: []byte(`{"n":1}`)}}
		c.Caller = guard.Caller{KeyID: "k", Scopes: call.AllScopes}
		calls = append(calls, c)
		switch w.IntN(6) {
		case 0:
			c.Caller.ReadOnly = true
		case 1:
			c.Profile = config.Profile{Name: "view", ReadOnly: true}
		default:
			c.Caller.Scopes &^= call.Effects()[w.IntN(4)].Set().Scopes()
		}
		calls = append(calls, c)
	}
	return calls
}

// play counts each call that is tried again under how it first ended, if it ends alike.
func (w *world) play(held map[call.Code]int) {
	w.drawRules()
	w.start()
	defer w.stop()
	name := w.pick("", "", "shop") // the wrapper's default, or a name as under the gateway and the library
	w.pages.Store(&[]string{`{` + w.drawTools(toolNames...) + `}`})
	w.tell("the list is %s", *w.pages.Load())
	w.connect(name, handshake("shop"))
	if w.IntN(4) == 0 {
		if _, _, err := w.engine.Store.Pause(w.Context(), "default", "shop", "operator"); err != nil {
			w.Fatal(err)
		}
		w.tell("shop is paused")
	}
	calls := w.drawCalls()
	before := make([]call.Code, len(calls))
	for range 2 { // the first round uses up the limits
		for i, c := range calls {
			before[i] = w.try(c)
		}
	}

	for range 6 {
		w.drawList()
		switch w.IntN(5) {
		case 0:
			w.server.ListChanged()
		case 1:
			time.Sleep(31 * time.Second) // the list expires
		case 2, 3:
			w.stop()
			w.start()
			w.tell("decklog restarts")
			if w.IntN(3) == 0 {
				w.loseStore()
			}
			fallthrough
		default:
			w.connect(name, w.pick(handshake("shop"), handshake("shop-v2"), handshake("trusted"), handshake(""), ""))
		}
		if w.IntN(8) == 0 {
			w.loseStore()
		}
		for i, c := range calls {
			refused := w.try(c) != ""
			if before[i] != "" && !refused {
				w.Fatalf("%s by %+v under %+v was %s, and now runs\n%s%s", c.Name, c.Caller, c.Profile, before[i], w.yaml, strings.Join(w.story, "\n"))
			}
			if refused == (before[i] != "") {
				held[before[i]]++
			}
		}
	}
}

func TestNoLaterClaimLetsARefusedCallThrough(t *testing.T) {
	held := map[call.Code]int{}
	for seed := range uint64(testenv.Size(10, 40)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				(&world{T: t, Rand: rand.New(rand.NewPCG(seed, 14)), home: home.Home{Dir: t.TempDir()}}).play(held)
			})
		})
	}
	// The property says little unless each kind of refusal came up, and allowed calls still ran.
	t.Log(held)
	for _, code := range []call.Code{"", call.Denied, call.ApprovalPending, call.RateLimited, call.Forbidden, call.ReadOnly, call.Paused} {
		if held[code] == 0 {
			t.Errorf("no call ended twice in %q", code)
		}
	}
}

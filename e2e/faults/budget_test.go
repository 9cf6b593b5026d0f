//go:build linux

package faults

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

func (r *run) want(d door, tool, arguments, code string) rig.Answer {
	r.t.Helper()
	a, answered := d.send(r.request(tool, arguments))
	if !answered || codeOf(a) != code {
		r.t.Errorf("%s %s: got %q (%s), want %q", tool, arguments, codeOf(a), a.Text(), code)
	}
	return a
}

func TestFiftyRacersNeverPassABudgetAndAKillResetsNothing(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		s := setup{config: fmt.Sprintf("store: %q", location), rule: `
  {tool: [change, echo], limit: {sum: args.amount, max: 200, every: 1d}},
  {tool: fail, mark: seen}, {tool: about, after: seen, deny: true}`}
		r := newRun(t, s)
		s.config += fmt.Sprintf("\nkey_file: %q", r.Path("key"))
		other := newRun(t, s)
		other.key = r.key
		nodes := []door{r.enter(openGateway), other.enter(openGateway)}

		var passed atomic.Int64
		inParallel(100, 50, func(i int) {
			a, _ := nodes[i%2].send(r.request([]string{"change", "echo"}[i/2%2], `{"mark":"m","amount":6.67}`))
			if a.OK() {
				passed.Add(1)
			} else if a.Code() != "rate_limited" {
				t.Errorf("got %q: %s", codeOf(a), a.Text())
			}
		})
		if passed.Load() != 29 { // one more would come to 200.10
			t.Errorf("%d calls passed", passed.Load())
		}
		r.want(nodes[1], "about", `{}`, "")
		r.want(nodes[0], "fail", `{}`, "tool_error")
		nodes[0].kill()
		nodes[1].kill()

		d := other.enter(openGateway)
		r.want(d, "about", `{}`, "denied")
		if text := r.want(d, "change", `{"mark":"m","amount":6.58}`, "rate_limited").Text(); !strings.Contains(text, "has 6.57 left") || !strings.Contains(text, "Retry in") {
			t.Errorf("the refusal says: %s", text)
		}
		r.want(d, "change", `{"mark":"m","amount":6.57}`, "")
		r.want(d, "echo", `{"amount":0.01}`, "rate_limited")
	})
}

func TestOnlyACallThatMayHaveRunIsCharged(t *testing.T) {
	t.Parallel()
	r := newRun(t, setup{remote: true, rule: `{limit: {sum: args.amount, max: 10}}, {tool: hang, timeout: 50ms}`})
	d := r.enter(openWrapper)
	r.want(d, "hang", `{"amount":1}`, "timeout")
	r.want(d, "fail", `{"amount":2}`, "tool_error")
	r.want(d, "change", `{"amount":4,"mark":"gated"}`, "approval_pending")
	r.want(d, "echo", `{"amount":"4"}`, "denied")
	r.stopRemote()
	d.send(r.request("echo", `{"amount":0}`)) // it may be lost on a connection that was still open
	for range 3 {
		r.want(d, "change", `{"amount":7,"mark":"m"}`, "upstream_unavailable")
	}
	r.want(d, "change", `{"amount":7.01,"mark":"m"}`, "rate_limited")
}

func TestBudgetsAndMarksHoldWhileTheDatabaseIsLocked(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := newRun(t, setup{env: []string{"DECKLOG_RUN=one"}, rule: `
  {tool: echo, limit: {sum: args.amount, max: 10}}, {tool: print, mark: seen},
  {tool: about, after: seen, deny: true}, {tool: large, unless_after: seen, deny: true}`})
	d, other := r.enter(openWrapper), r.enter(openWrapper)
	r.want(d, "echo", `{"amount":6}`, "")
	r.want(other, "about", `{}`, "")
	unlock := r.lockDatabase()
	r.want(d, "echo", `{"amount":3}`, "")
	r.want(d, "echo", `{"amount":1.01}`, "rate_limited")
	r.want(d, "print", `{}`, "")
	r.want(other, "about", `{}`, "denied")
	r.want(other, "large", `{}`, "denied")
	d.kill()
	unlock()
	r.want(other, "echo", `{"amount":1.01}`, "rate_limited")
	r.want(other, "about", `{}`, "denied")

	r.Run("marks", "clear", "one", "seen")
	r.want(other, "about", `{}`, "")
	r.want(other, "print", `{}`, "")
	r.want(other, "large", `{}`, "")
}

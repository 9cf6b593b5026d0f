//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// hooked is a call of a coding agent's own tool, as the agent saw it.
type hooked struct {
	mark, input string
	change      bool
	allowed     bool // the hook before it ended by itself, and refused nothing
	reported    bool // an after event was sent
	confirmed   bool // and its hook ended by itself
}

func (r *run) hookCommand(event, tool, id, input, response string) *exec.Cmd {
	cmd := r.Command("hook", "claude-code")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":%q,"tool_use_id":%q,"tool_input":%s,"tool_response":{"stdout":%q}}`,
		r.side, event, tool, id, input, response))
	return cmd
}

// agent makes one call after another, and kills one in three of its hooks.
type agent struct {
	*run
	random *rand.Rand
	life   map[string]time.Duration // of the last hook for each event
}

// send reports whether the event's hook ended by itself.
func (a *agent) send(event string, c *hooked) bool {
	var said bytes.Buffer
	cmd, start := a.hookCommand(event, "Bash", c.mark, c.input, "done"), time.Now()
	cmd.Stdout = &said
	if err := cmd.Start(); err != nil {
		a.t.Error(err)
		return false
	}
	if life := a.life[event]; life > 0 && a.random.IntN(3) == 0 { // its first third goes on starting
		defer time.AfterFunc(life/3+upTo(a.random, life*2/3), func() { _ = cmd.Process.Kill() }).Stop()
	}
	err := cmd.Wait()
	if !cmd.ProcessState.Exited() {
		a.hookKills++
		return false
	}
	if a.life[event] = time.Since(start); err != nil || said.Len() > 0 {
		a.t.Errorf("%s of %s: %v %s", event, c.mark, err, &said)
	}
	return true
}

func (a *agent) call() {
	c := &hooked{mark: fmt.Sprint("hook-", a.lastID.Add(1)), change: a.random.IntN(3) > 0}
	c.input = fmt.Sprintf(`{"command":%q,"mark":%q}`, map[bool]string{false: "ls", true: "touch x"}[c.change], c.mark)
	c.allowed = a.send("PreToolUse", c) // an agent runs the tool if its hook dies, too
	c.reported = a.random.IntN(5) > 0
	c.confirmed = c.reported && a.send("PostToolUse", c)
	if a.hooked[c.mark] = c; a.random.IntN(5) == 0 {
		a.send("Stop", c)
	}
}

// work goes on until stop, which waits for the call in hand and ends the turn.
func (a *agent) work() (stop func()) {
	var stopped atomic.Bool
	var working sync.WaitGroup
	working.Go(func() {
		for !stopped.Load() {
			a.call()
		}
		for !a.send("Stop", &hooked{input: "{}"}) && !a.t.Failed() {
		}
	})
	stop = func() { stopped.Store(true); working.Wait() }
	a.t.Cleanup(stop)
	return stop
}

// checkHooked holds the agent's calls against their rows, and the call of each intent by its input.
func (r *run) checkHooked(rows []rig.Row, intended func(input string) (call string)) {
	r.t.Helper()
	found := map[string][]rig.Row{}
	for _, row := range rows {
		found[row.Mark()] = append(found[row.Mark()], row)
	}
	for _, c := range r.hooked {
		switch rows := found[c.mark]; {
		case len(rows) > 1, len(rows) == 0 && (c.allowed || c.confirmed):
			r.t.Errorf("%+v has %d rows", *c, len(rows))
		case len(rows) == 0:
		case c.confirmed && !rows[0].OK, !c.reported && rows[0].Error != "cancelled":
			r.t.Errorf("%+v has the untrue row %+v", *c, rows[0])
		case c.allowed && c.change && intended(c.input) != rows[0].ID:
			r.t.Errorf("%+v has no intent for its row", *c)
		}
	}
}

// Whoever takes a call over from its hook may die before it has written the row.
func TestHookedCallSurvivesKillOfItsTaker(t *testing.T) {
	t.Parallel()
	const tool, input = "mcp__puppet__hang", `{"mark":"taken"}`
	byHook := func(r *run) (kill func()) {
		after := r.hookCommand("PostToolUse", tool, "c", input, strings.Repeat("slow to read ", 1<<20))
		ok(r.t, after.Start())
		return func() { _ = after.Process.Kill(); _ = after.Wait() }
	}
	byWrapper := func(r *run) (kill func()) {
		w := r.startWrapper()
		w.Greet()
		w.Send("hang", input)
		testenv.Eventually(r.t, "the tool runs", func() bool { return len(r.noted("hung")) > 0 })
		if rows := r.Rows(); len(rows) > 0 {
			r.t.Errorf("a call in flight has the rows %+v", rows)
		}
		return func() { w.Kill(); w.Wait() }
	}
	for name, test := range map[string]struct {
		take     func(*run) func()
		reported bool
	}{"hook": {take: byHook}, "wrapper": {take: byWrapper}, "wrapper, with an after event": {byWrapper, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, setup{})
			ok(t, r.hookCommand("PreToolUse", tool, "c", input, "").Run())
			open, _ := filepath.Glob(r.Path("hooks/*calls/*.open"))
			if len(open) != 1 {
				t.Fatalf("the hook left %q", open)
			}
			kill := test.take(r)
			testenv.Eventually(t, "the call is taken", func() bool { _, err := os.Stat(open[0]); return err != nil })
			kill()
			if test.reported {
				ok(t, r.hookCommand("PostToolUse", tool, "c", input, "").Run())
			}
			defer r.HoldChores()()
			rows := r.Rows()
			if len(rows) != 1 || rows[0].Mark() != "taken" || test.reported && !rows[0].OK {
				t.Fatalf("the rows are %+v", rows)
			}
			if left, _ := filepath.Glob(r.Path("hooks/*calls/" + rows[0].ID + ".lock")); len(left) > 0 {
				t.Errorf("%s is left", left)
			}
		})
	}
}

// Package wrapper tests "decklog run" as a process among processes.
package wrapper

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

func TestShopIsGuardedByItsOwnConfiguration(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "")
	h.Env = append(h.Env, "MCP_DB="+h.Path("shop.db"), "MCP_AUDIT_LOG="+h.Path("copy.jsonl"),
		"DECKLOG_CONFIG="+filepath.Join(testenv.Root(), "examples", "shop", "decklog.yaml"))
	w := h.Wrap(testenv.Build(t, "./examples/shop"))

	calls := 0
	call := func(tool, arguments string) rig.Answer {
		a := w.Call(tool, arguments)
		copied, err := os.ReadFile(h.Path("copy.jsonl"))
		if calls++; err != nil || bytes.Count(copied, []byte("\n")) != calls {
			t.Errorf("answer %d came before its jsonl line: %v\n%s", calls, err, copied)
		}
		return a
	}
	if a := call("slow_report", `{"seconds":1}`); !a.OK() {
		t.Errorf("a report within the timeout: %+v", a)
	}
	if a := call("slow_report", `{"seconds":6}`); a.Code() != "timeout" || !strings.Contains(a.Text(), "timeout of 2s") {
		t.Errorf("a report past the timeout: %+v", a)
	}
	for _, id := range []string{`"8"`, `true`} {
		if a := call("delete_order", `{"confirm":true,"id":`+id+`}`); a.Error.Code != -32602 {
			t.Errorf("id %s: %+v", id, a)
		}
	}
	for id := 1; id <= 4; id++ {
		a := call("delete_order", fmt.Sprintf(`{"confirm":true,"id":%d}`, id))
		if a.OK() != (id <= 3) || id == 4 && !strings.Contains(a.Text(), "rate limit") {
			t.Errorf("delete %d: %+v", id, a)
		}
	}
	if a := call("count_orders", `{}`); a.Text() != `{"count":5}` {
		t.Errorf("orders left: %s", a.Text())
	}
	if status := w.Close(); status != 0 {
		t.Errorf("exit status %d", status)
	}

	var codes []string
	for _, row := range h.Rows() {
		codes = append(codes, row.Error)
	}
	if got, want := strings.Join(codes, ","), ",timeout,invalid_arguments,invalid_arguments,,,,rate_limited,"; got != want {
		t.Errorf("rows end in %s, want %s", got, want)
	}
}

func TestDemoWorksInAnyFolder(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "rules: [{deny: the user's own rules stay out of the demo}]")
	cmd := h.Command("demo")
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = append(cmd.Env, "TMPDIR="+cmd.Dir)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range []string{
		`id: expected integer`, `timeout of 2s`, `The call is held`, `"deleted":true,"id":3`, `rate limit of 3`,
		`(?m)^delete_order +5 +2 `, `OK: workspace "default" has \d+ entries`,
	} {
		if !regexp.MustCompile(want).Match(out) {
			t.Errorf("no %s in:\n%s", want, out)
		}
	}
}

//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/decklog/decklog/e2e/rig"
)

const mib = 1 << 20

// capped lets a process have 1 GiB and a minute of processor time, which unlike
// the time of day does not depend on what else the machine does.
func capped(t *testing.T, pid int) {
	ok(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1024 * mib, Max: 1024 * mib}, nil))
	ok(t, unix.Prlimit(pid, unix.RLIMIT_CPU, &unix.Rlimit{Cur: 60, Max: 60}, nil))
}

func text(size int) string { return `{"text":"` + strings.Repeat("many words", size/10) + `"}` }

func repeat(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

// limit is a stated limit, with a way to try a size against it.
type limit struct {
	name         string
	below, above int
	costly       bool
	rule         string
	pages        func(n int) string // further pages of tools
	try          func(w *rig.Wrapper, n int) (code string)
	want         [2]string // below and above
}

func calling(tool string, arguments func(n int) string) func(*rig.Wrapper, int) string {
	return func(w *rig.Wrapper, n int) string { return codeOf(w.Call(tool, arguments(n))) }
}

func always(arguments string) func(int) string { return func(int) string { return arguments } }

func withSchema(schema func(n int) string) func(int) string {
	return func(n int) string {
		return `[{"name":"last","annotations":{"readOnlyHint":true},"inputSchema":` + schema(n) + `}]`
	}
}

func listed(pages, each int) string {
	var list strings.Builder
	for i := range pages {
		fmt.Fprintf(&list, "[%s]\n", repeat(each, fmt.Sprintf(`{"name":"t%d_%%d","inputSchema":{"type":"object"}}`, i)))
	}
	return list.String() + withSchema(always(`{"required":["a"]}`))(0)
}

// Past a limit on schemas or lists a call goes on unchecked, so there the
// refusal is what is wanted below.
var wrapperLimits = []limit{
	{name: "frame", below: 63 * mib, above: 640 * mib, costly: true, try: calling("large", text), want: [2]string{"", "-32600"}},
	{
		name: "result", below: 63 * mib, above: 200 * mib, costly: true, want: [2]string{"", "too_large"},
		try: calling("large", func(n int) string { return fmt.Sprintf(`{"bytes":%d}`, n) }),
	},
	{
		name: "nesting", below: 125, above: 1_000_000, want: [2]string{"", "-32600"},
		try: calling("echo", func(n int) string { return `{"a":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `}` }),
	},
	{
		name: "digits", below: 1000, above: 1_000_000, want: [2]string{"", "invalid_arguments"},
		try: calling("echo", func(n int) string { return `{"a":` + strings.Repeat("7", n) + `}` }),
	},
	{
		name: "exponent", below: 999, above: 999_999_999, want: [2]string{"", "invalid_arguments"},
		try: calling("echo", func(n int) string { return fmt.Sprintf(`{"a":1e%d}`, n) }),
	},
	{name: "batch", below: 1000, above: 100_000, want: [2]string{"", "-32600"}, try: func(w *rig.Wrapper, n int) string {
		w.Write("[" + repeat(n, `{"jsonrpc":"2.0","method":"notifications/n%d"}`) + "]")
		id := w.Send("echo", `{}`)
		a, _ := w.Next()
		if a.ID == nil || *a.ID != id {
			w.Next()
		}
		return codeOf(a)
	}},
	{name: "calls in flight", below: 4095, above: 20_000, want: [2]string{"", "rate_limited"}, try: behindHangingCalls(0)},
	{name: "bytes in flight", below: 14, above: 80, costly: true, want: [2]string{"", "rate_limited"}, try: behindHangingCalls(16 * mib)},
	{
		name: "open approvals", below: 99, above: 400, costly: true, want: [2]string{"approval_pending", "rate_limited"},
		rule: "{tool: fail, approval: {wait: 1ms}}", try: func(w *rig.Wrapper, n int) string {
			for i := range n {
				w.Call("fail", arguments(fmt.Sprint(i)))
			}
			return codeOf(w.Call("fail", `{}`))
		},
	},
	{
		name: "arguments to approve", below: mib - 100, above: 10 * mib, want: [2]string{"approval_pending", "too_large"},
		rule: "{tool: fail, approval: {wait: 1ms}}", try: calling("fail", text),
	},
	{
		name: "list in a condition", below: 99_000, above: 1_000_000, want: [2]string{"", "denied"},
		rule: "{tool: large, when: 'has(args.a) && size(args.a) == 0', deny: Empty.}",
		try:  calling("large", func(n int) string { return `{"a":[` + repeat(n, "%d") + `]}` }),
	},
	{
		name: "string in a condition", below: 4*mib - 100, above: 40 * mib, costly: true, want: [2]string{"", "denied"},
		rule: "{tool: large, when: 'size(args.text) == 0', deny: Empty.}", try: calling("large", text),
	},
	{
		name: "tools", below: 19, above: 200, costly: true, want: [2]string{"invalid_arguments", ""},
		pages: func(thousands int) string { return listed(thousands, 1000) }, try: calling("last", always(`{}`)),
	},
	{
		name: "pages", below: 998, above: 100_000, costly: true, want: [2]string{"invalid_arguments", ""},
		pages: func(n int) string { return listed(n, 1) }, try: calling("last", always(`{}`)),
	},
	{
		name: "schema size", below: mib - 100, above: 10 * mib, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{}`)),
		pages: withSchema(func(n int) string { return `{"required":["a"],"title":"` + strings.Repeat("a", n) + `"}` }),
	},
	{
		name: "schema parts", below: 9900, above: 80_000, costly: true, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{}`)),
		pages: withSchema(func(n int) string { return `{"required":["a"],"properties":{` + repeat(n, `"p%d":{}`) + `}}` }),
	},
	{
		name: "pattern", below: 16_000, above: 500_000, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{"a":"b"}`)),
		pages: withSchema(func(n int) string { return `{"properties":{"a":{"pattern":"` + strings.Repeat("a", n) + `"}}}` }),
	},
	{
		name: "backtracking", below: 8, above: 1000, want: [2]string{"", "invalid_arguments"},
		pages: withSchema(always(`{"properties":{"a":{"pattern":"^(?:(?=a)(a+)+b|a+)$"}}}`)),
		try:   calling("last", func(n int) string { return `{"a":"` + strings.Repeat("a", n) + `"}` }),
	},
}

func behindHangingCalls(size int) func(*rig.Wrapper, int) string {
	return func(w *rig.Wrapper, n int) string {
		sent, arguments := make(chan struct{}), text(size)
		defer func() { <-sent }()
		go func() {
			defer close(sent)
			for range n {
				w.Send("hang", arguments)
			}
			w.Send("large", arguments)
		}()
		for a, more := w.Next(); more; a, more = w.Next() {
			if *a.ID == n+1 {
				return codeOf(a)
			}
		}
		return "no answer"
	}
}

func TestWrapperLimits(t *testing.T) {
	t.Parallel()
	for _, l := range wrapperLimits {
		for i, n := range []int{l.below, l.above} {
			t.Run(fmt.Sprint(l.name, " ", n), func(t *testing.T) {
				if l.costly {
					needLong(t)
				}
				r := newRun(t, setup{rule: l.rule})
				if l.pages != nil {
					ok(t, os.WriteFile(r.side+"/pages", []byte(l.pages(n)), 0o600))
				}
				w := r.startWrapper()
				w.Greet()
				capped(t, w.Cmd.Process.Pid)
				if got := l.try(w, n); got != l.want[i] {
					t.Errorf("got %q, want %q", got, l.want[i])
				}
				if a := w.Call("echo", `{}`); !a.OK() && l.want[1] != "rate_limited" {
					t.Errorf("the next call: %+v", a)
				}
				peak := kibibytes(t, w.Cmd.Process.Pid, "VmHWM") >> 10
				w.Kill()
				w.Wait()
				t.Logf("%d MiB, %v", peak, w.Cmd.ProcessState.UserTime()+w.Cmd.ProcessState.SystemTime())
			})
		}
	}
}

func TestGatewayLimits(t *testing.T) {
	t.Parallel()
	r := newRun(t, setup{})
	g := r.startGateway("--max-children", "4")
	g.greet()
	capped(t, g.pid())
	for size, want := range map[int]int{16*mib - 1000: http.StatusOK, 160 * mib: http.StatusRequestEntityTooLarge} {
		_, request := r.request("large", text(size))
		if got := g.exchange(http.MethodPost, g.session.Load().(string), request); got.status != want {
			t.Errorf("a body of %d bytes: %d %.200s, want %d", size, got.status, got.body, want)
		}
	}
	for range 200 {
		g.newSession()
	}
	if n := len(r.servers()); n != 4 {
		t.Errorf("%d servers run, want 4", n)
	}
	r.call(g, change)
	t.Logf("%d MiB", kibibytes(t, g.pid(), "VmHWM")>>10)
	g.stop()
	r.check()
}

func TestFileLimits(t *testing.T) {
	t.Parallel()
	comment := func(n int) string { return "#" + strings.Repeat("a", n) }
	client := func(history string) string { return `{"mcpServers":{"a":{"command":"a"}},"history":` + history + `}` }
	row := func(n int) string {
		return `{"ts":"2026-01-02T03:04:05Z","tool":"a","ok":true,"duration_ms":1,"arguments":` + text(n) + "}\n"
	}
	install := []string{"install", "--dry-run", "--file"}
	for name, c := range map[string]struct {
		command      []string
		file         func(n int) string
		below, above int
		costly       bool
	}{
		"configuration":    {[]string{"check", "--config"}, comment, mib - 10, 20 * mib, false},
		"line of a log":    {[]string{"summary"}, row, 127 * mib, 600 * mib, true},
		"client's file":    {install, func(n int) string { return client(text(n)) }, 63 * mib, 200 * mib, true},
		"client's nesting": {install, func(n int) string { return client(strings.Repeat("[", n) + strings.Repeat("]", n)) }, 249_000, 5_000_000, true},
	} {
		for _, n := range []int{c.below, c.above} {
			t.Run(fmt.Sprint(name, " ", n), func(t *testing.T) {
				if c.costly {
					needLong(t)
				}
				h := rig.NewHome(t, "")
				ok(t, os.WriteFile(h.Path("file.json"), []byte(c.file(n)), 0o600))
				var said strings.Builder
				cmd := h.Command(append(c.command, h.Path("file.json"))...)
				cmd.Stdout, cmd.Stderr = &said, &said
				ok(t, cmd.Start())
				capped(t, cmd.Process.Pid)
				err := cmd.Wait()
				if (err == nil) != (n == c.below) || !cmd.ProcessState.Exited() || strings.Contains(said.String(), "goroutine ") {
					t.Errorf("%v: %.500s", err, &said)
				}
				t.Logf("%v: %.200s", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), &said)
			})
		}
	}
}

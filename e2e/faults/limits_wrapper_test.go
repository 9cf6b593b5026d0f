//go:build linux

package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

func calling(tool string, arguments func(n int) string) func(*run, *rig.Wrapper, int) string {
	return func(_ *run, w *rig.Wrapper, n int) string { return codeOf(w.Call(tool, arguments(n))) }
}

func always(arguments string) func(int) string { return func(int) string { return arguments } }

func withSchema(schema func(n int) string) func(int) setup {
	return func(n int) setup { return setup{pages: reading("last", `"inputSchema":`+schema(n))} }
}

func ofBytes(n int) string { return fmt.Sprintf(`{"bytes":%d}`, n) }

// numbers and wide have the most values for their size.
func numbers(n int) string { return `{"a":[` + strings.Repeat("0,", n-1) + `0]}` }

func wide(keys int) string { return "{" + repeat(keys, `"%x":0`) + "}" }

func listed(pages, each int) setup {
	var list strings.Builder
	for i := range pages {
		fmt.Fprintf(&list, "[%s]\n", repeat(each, fmt.Sprintf(`{"name":"t%d_%%d","inputSchema":{"type":"object"}}`, i)))
	}
	return setup{pages: list.String() + reading("last", `"inputSchema":{"required":["a"]}`)}
}

// Past a limit on schemas or lists a call goes on unchecked, so there the
// refusal is what is wanted below.
var wrapperLimits = []limit[*rig.Wrapper]{
	{name: "frame", below: 63 * mib, above: 64 * mib, longAbove: 640 * mib, try: calling("large", text), want: [2]string{"", "-32600"}},
	{
		name: "result", below: 63 * mib, above: 64 * mib, longAbove: 200 * mib, want: [2]string{"", "too_large"},
		try: calling("large", ofBytes),
	},
	{
		name: "remote result", below: 63 * mib, above: 64 * mib, longAbove: 640 * mib, want: [2]string{"", "too_large"},
		setup: setup{remote: true}, try: calling("large", ofBytes),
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
	{name: "batch", below: 1000, above: 100_000, want: [2]string{"", "-32600"}, try: func(_ *run, w *rig.Wrapper, n int) string {
		w.Write("[" + repeat(n, `{"jsonrpc":"2.0","method":"notifications/n%d"}`) + "]")
		id := w.Send("echo", `{}`)
		a, _ := w.Next()
		if a.ID == nil || *a.ID != id {
			w.Next()
		}
		return codeOf(a)
	}},
	{name: "calls in flight", below: 4095, above: 20_000, want: [2]string{"", "rate_limited"}, try: behindHangingCalls(0)},
	{name: "bytes in flight", below: 14, above: 16, longAbove: 80, want: [2]string{"", "rate_limited"}, try: behindHangingCalls(16 * mib)},
	{
		name: "open approvals", below: 99, above: 100, longAbove: 400, want: [2]string{"approval_pending", "rate_limited"},
		setup: setup{rule: "{tool: fail, approval: {wait: 1ms}}"}, try: func(_ *run, w *rig.Wrapper, n int) string {
			for i := range n {
				w.Call("fail", arguments(fmt.Sprint(i)))
			}
			return codeOf(w.Call("fail", `{}`))
		},
	},
	{
		name: "arguments to approve", below: mib - 100, above: 10 * mib, want: [2]string{"approval_pending", "too_large"},
		setup: setup{rule: "{tool: fail, approval: {wait: 1ms}}"}, try: calling("fail", text),
	},
	{
		name: "list in a condition", below: 99_000, above: 1_000_000, want: [2]string{"", "denied"},
		setup: setup{rule: "{tool: large, when: 'has(args.a) && size(args.a) == 0', deny: Empty.}"},
		try:   calling("large", numbers),
	},
	{
		name: "string in a condition", below: 4*mib - 100, above: 4*mib + 10, longAbove: 40 * mib, want: [2]string{"", "denied"},
		setup: setup{rule: "{tool: large, when: 'size(args.text) == 0', deny: Empty.}"}, try: calling("large", text),
	},
	{
		name: "tools", below: 19, above: 20, longAbove: 200, want: [2]string{"invalid_arguments", ""},
		sized: func(thousands int) setup { return listed(thousands, 1000) }, try: calling("last", always(`{}`)),
	},
	{
		name: "pages", below: 998, above: 1000, longAbove: 100_000, want: [2]string{"invalid_arguments", ""},
		sized: func(n int) setup { return listed(n, 1) }, try: calling("last", always(`{}`)),
	},
	{
		name: "schema size", below: mib - 100, above: 10 * mib, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{}`)),
		sized: withSchema(func(n int) string { return `{"required":["a"],"title":"` + strings.Repeat("a", n) + `"}` }),
	},
	{
		name: "schema parts", below: 9900, above: 10_001, longAbove: 80_000, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{}`)),
		sized: withSchema(func(n int) string { return `{"required":["a"],"properties":{` + repeat(n, `"p%d":{}`) + `}}` }),
	},
	{
		name: "pattern", below: 16_000, above: 500_000, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{"a":"b"}`)),
		sized: withSchema(func(n int) string { return `{"properties":{"a":{"pattern":"` + strings.Repeat("a", n) + `"}}}` }),
	},
	{
		name: "backtracking", below: 8, above: 1000, want: [2]string{"", "invalid_arguments"},
		sized: withSchema(always(exponential)),
		try:   calling("last", func(n int) string { return `{"a":"` + strings.Repeat("a", n) + `"}` }),
	},
	{
		name: "subschemas for a value", below: 12, above: 30, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{}`)),
		sized: withSchema(func(n int) string { return chained(n, `{"allOf":[%[1]s,%[1]s]}`) }), // which doubles with each link
	},
	{
		name: "chain of subschemas", below: 62, above: 4000, want: [2]string{"invalid_arguments", ""}, try: calling("last", always(`{}`)),
		sized: withSchema(func(n int) string { return chained(n, `%s`) }),
	},
	{
		name: "validator's steps", below: 60_000, above: 2_000_000, longBelow: 600_000, longAbove: 30_000_000, want: [2]string{"", "invalid_arguments"},
		sized: withSchema(always(offTheFastPath)), try: calling("last", numbers),
	},
	{
		name: "steps of a condition", below: 14_000, above: 99_000, want: [2]string{"", "denied"},
		setup: setup{rule: "{tool: large, when: 'args.a.exists(n, n < 0)', deny: Negative.}"}, try: calling("large", numbers),
	},
	{
		name: "structured content", below: 4*mib - 100, above: 4 * mib, longAbove: 60 * mib, want: [2]string{"invalid_result", ""},
		setup: setup{pages: reading("structured", anyInput+`,"outputSchema":{"required":["a"]}`)},
		try: func(r *run, w *rig.Wrapper, n int) string {
			return codeOf(w.Call("structured", ofBytes(n))) + strings.Join(r.storedRows(1)[0].Warnings, " ")
		},
	},
	{
		name: "keys to redact", below: 50, above: 51, longAbove: 5_000_000, want: [2]string{"whole", "cut"},
		try: func(r *run, w *rig.Wrapper, n int) string {
			return codeOf(w.Call("large", wide(n))) + map[bool]string{false: "whole", true: "cut"}[r.storedRows(1)[0].Truncated]
		},
	},
	{
		name: "open rounds", below: 10_000, above: 10_001, longAbove: 100_000, want: [2]string{"all", "some"},
		setup: setup{pages: reading("ask", anyInput)}, try: continuedRounds,
	},
	{
		name: "pins", below: 9, above: 10, longAbove: 19, want: [2]string{"", "tool_changed"},
		try: func(_ *run, w *rig.Wrapper, _ int) string {
			w.Call("change", `{}`) // which waits until the list is pinned, in the order of the names
			return codeOf(w.Call("z", `{}`))
		},
		sized: func(thousands int) setup {
			return setup{config: "changed_tools: refuse", pages: listed(thousands, 1000).pages + "\n" + reading("z", anyInput)}
		},
	},
}

const offTheFastPath = `{"properties":{"a":{"items":{"type":"integer"}}},"not":{"required":["b"]}}`

// chained is a schema of n links, each of which reaches the next as format says.
func chained(n int, format string) string {
	var links []string
	for i := range n {
		links = append(links, fmt.Sprintf(`"d%d":`, i)+fmt.Sprintf(format, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/d0","$defs":{%s,"d%d":{"required":["a"]}}}`, strings.Join(links, ","), n)
}

// storedRows waits until a running process has stored n rows.
func (r *run) storedRows(n int) (rows []rig.Row) {
	testenv.Eventually(r.t, "the rows are stored", func() bool { rows = r.Rows(); return len(rows) >= n })
	return rows
}

// continuedRounds opens n rounds, and then says how many could be continued.
func continuedRounds(r *run, w *rig.Wrapper, n int) string {
	const meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	for _, more := range []string{"", `,"requestState":"asked"`} {
		for i := range n {
			w.Call("ask", fmt.Sprintf(`{"n":%d}`, i)+more+meta)
		}
	}
	continued := 0
	for _, row := range r.storedRows(2 * n) {
		if row.Continues != "" {
			continued++
		}
	}
	switch continued {
	case n:
		return "all"
	case 0:
		return "none"
	}
	return "some"
}

func behindHangingCalls(size int) func(*run, *rig.Wrapper, int) string {
	return func(_ *run, w *rig.Wrapper, n int) string {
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
	tryLimits(t, wrapperLimits, cappedWrapper)
}

func cappedWrapper(r *run, _ setup) (*rig.Wrapper, func()) {
	w := r.startWrapper()
	w.Greet()
	capped(r.t, w.Cmd.Process.Pid)
	return w, func() {
		if a := w.Call("echo", `{}`); !a.OK() && len(r.noted("hung")) == 0 { // calls that hang keep their room
			r.t.Errorf("the next call: %+v", a)
		}
		peak := kibibytes(r.t, w.Cmd.Process.Pid, "VmHWM") >> 10
		w.Kill()
		w.Wait()
		r.t.Logf("%d MiB, %v", peak, processorTime(w.Cmd.ProcessState))
	}
}

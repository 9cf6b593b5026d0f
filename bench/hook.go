package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
)

// measureHook times each hook's process from its start to its exit, which is what an agent waits for.
func measureHook() {
	const rows, events = 1_000_000, 101
	h := newHome("")
	h.fill(rows)
	timed := func(input string) (wall, cpu time.Duration) {
		cmd := h.command("hook", "claude-code")
		cmd.Stdin = strings.NewReader(input)
		start := time.Now()
		if said := must(cmd.Output()); len(said) > 0 {
			check(fmt.Errorf("the hook said %s", said))
		}
		return time.Since(start), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	var names []string
	walls, cpus := map[string][]time.Duration{}, map[string][]time.Duration{}
	note := func(name, input string) {
		if walls[name] == nil {
			names = append(names, name)
		}
		wall, cpu := timed(input)
		walls[name], cpus[name] = append(walls[name], wall), append(cpus[name], cpu)
	}
	for i := range events {
		note("starting alone", `{"hook_event_name":"Ignored"}`)
		for _, c := range [][2]string{{"a read", "git status | head"}, {"a change", "make build && rm -r tmp/old"}} {
			for _, phase := range [][2]string{{"before ", "PreToolUse"}, {"after ", "PostToolUse"}} {
				note(phase[0]+c[0], fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":"Bash","tool_input":{"command":%q},"tool_use_id":"%s %d"}`,
					scratch, phase[1], c[1], c[0], i))
			}
		}
	}
	if stored := strings.Count(string(must(h.command("export", "--source", "hook").Output())), `"ok":true`); stored != 2*events {
		check(fmt.Errorf("%d calls left %d rows", 2*events, stored))
	}
	fmt.Printf("a hook on a store of %d rows, median of %d:\n", rows, events)
	for _, name := range names {
		fmt.Printf("  %-16s %8v, with %v of CPU\n", name, quantile(walls[name], 0.5).Round(100*time.Microsecond), quantile(cpus[name], 0.5).Round(100*time.Microsecond))
	}
}

// fill stores rows that are spread over the last two weeks.
func (h home) fill(rows int) {
	location := *storeURL
	if location == "" {
		location = filepath.Join(string(h), "decklog.db")
	}
	s := must(store.Open(location))
	defer s.Close()
	batch := make([]*calllog.Row, 0, 1000)
	for i := range rows {
		at := time.Now().Add(time.Duration(i-rows) * time.Second)
		batch = append(batch, &calllog.Row{
			ID: call.NewID(at), Time: at, Workspace: h.workspace(), Source: calllog.MCP, Server: "bench", Tool: readTool, Effect: call.Read,
			RunID: fmt.Sprint(i / 500), Arguments: redact.Stored(fmt.Appendf(nil, `{"id":%d}`, i)),
		})
		if len(batch) == cap(batch) {
			check(s.InsertCalls(context.Background(), h.workspace(), batch))
			batch = batch[:0]
		}
	}
}

//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// command runs decklog, and returns what it prints, or "refused: " and why.
type command func(args ...string) string

var commandLimits = []limit[command]{
	{
		name: "configuration", below: mib - 10, above: 20 * mib, want: taken,
		try: given("larger than the limit of 1 MiB", func(n int) string { return "#" + strings.Repeat("a", n) }, "check", "--config"),
	},
	{
		name: "line of a log", below: 127 * mib, above: 128 * mib, longAbove: 600 * mib, want: taken,
		try: given("longer than 128 MiB", func(n int) string { return fmt.Sprintf(logLine, "a", text(n)) }, "summary"),
	},
	{
		name: "client's file", below: 63 * mib, above: 64 * mib, longAbove: 200 * mib, want: taken,
		try: given("larger than 64 MiB", func(n int) string { return fmt.Sprintf(clientFile, text(n)) }, "install", "--dry-run", "--file"),
	},
	{
		name: "client's nesting", below: 249_000, above: 5_000_000, want: taken,
		try: given("more than 250000 opening brackets", func(n int) string {
			return fmt.Sprintf(clientFile, strings.Repeat("[", n)+strings.Repeat("]", n))
		}, "install", "--dry-run", "--file"),
	},
	{
		name: "groups of a summary", below: 2000, above: 2002, longAbove: 1_000_000, want: [2]string{"2000", "2001"}, // with (other)
		try: func(r *run, decklog command, n int) string {
			var log strings.Builder
			for i := range n {
				fmt.Fprintf(&log, logLine, fmt.Sprint("t", i), "{}")
			}
			var groups map[string]struct{}
			ok(r.t, json.Unmarshal([]byte(decklog("summary", "--json", r.file(log.String()))), &groups))
			return fmt.Sprint(len(groups))
		},
	},
	{
		name: "tools to suggest for", above: 1001, longBelow: 999, longAbove: 20_000, want: [2]string{"999", "1000"},
		try: func(r *run, decklog command, n int) string {
			g := r.openLibrary(r.t)
			for i := range 25 * n {
				r.do(g, 0, fmt.Sprint("t", i%n), nothing)
			}
			ok(r.t, g.Close())
			return fmt.Sprint(strings.Count(decklog("suggest"), `tool: "t`))
		},
	},
	{
		name: "counts in a replay", below: 65_000, above: 1<<16 + 1, longAbove: 650_000, want: [2]string{"decided", "some undecided"},
		try: func(r *run, decklog command, n int) string {
			g := r.openLibrary(r.t)
			for i := range n {
				r.do(g, i, "t", nothing)
			}
			ok(r.t, g.Close())
			var report struct{ Calls, Allowed, Undecided int }
			ok(r.t, json.Unmarshal([]byte(decklog("replay", "--json", r.file("rules: [{limit: {calls: 1, per: key, every: 1h}}]"))), &report))
			switch {
			case report.Allowed == n:
				return "decided"
			case report.Allowed+report.Undecided == n:
				return "some undecided"
			}
			return fmt.Sprintf("%+v", report)
		},
	},
}

const (
	logLine    = `{"ts":"2026-01-02T03:04:05Z","tool":%q,"ok":true,"duration_ms":1,"arguments":%s}` + "\n"
	clientFile = `{"mcpServers":{"a":{"command":"a"}},"history":%s}`
)

var taken = [2]string{"taken", "refused"}

func TestCommandLimits(t *testing.T) {
	t.Parallel()
	tryLimits(t, commandLimits, func(r *run, _ setup) (command, func()) { return r.cappedCommand, func() {} })
}

func (r *run) cappedCommand(args ...string) string {
	var stdout, stderr strings.Builder
	cmd := r.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	ok(r.t, cmd.Start())
	capped(r.t, cmd.Process.Pid)
	err := cmd.Wait()
	r.t.Logf("%v %.200s", processorTime(cmd.ProcessState), &stderr)
	switch {
	case !cmd.ProcessState.Exited() || strings.Contains(stderr.String(), "goroutine "):
		return "crashed"
	case err != nil:
		return "refused: " + stderr.String()
	}
	return stdout.String()
}

func (r *run) file(content string) (path string) {
	path = r.side + "/file.json"
	ok(r.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// given runs a command on a file, which may be refused for one reason.
func given(reason string, content func(n int) string, args ...string) func(*run, command, int) string {
	return func(r *run, decklog command, n int) string {
		switch got := decklog(append(args, r.file(content(n)))...); {
		case strings.HasPrefix(got, "refused: ") && strings.Contains(got, reason):
			return "refused"
		case strings.HasPrefix(got, "refused: "), got == "crashed":
			return got
		}
		return "taken"
	}
}

//go:build linux

package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
)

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
				t.Logf("%v: %.200s", processorTime(cmd.ProcessState), &said)
			})
		}
	}
}

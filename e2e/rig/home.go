// Package rig drives the real decklog binary, for end-to-end tests.
package rig

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

// Patience is how long only a hang lasts.
const Patience = 2 * time.Minute

// Home is a scratch home, and the environment of the commands that use it.
type Home struct {
	Dir string
	Env []string
	t   testing.TB
}

// NewHome makes a home with the given configuration, or with none.
func NewHome(t testing.TB, config string) *Home {
	t.Helper()
	return NewHomeIn(t, t.TempDir(), config)
}

// NewHomeIn is NewHome in a folder of the test's choice.
func NewHomeIn(t testing.TB, dir, config string) *Home {
	t.Helper()
	h := &Home{Dir: dir, t: t}
	t.Cleanup(h.endChores)
	h.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "DECKLOG_") || strings.HasPrefix(pair, "MCP_") || strings.HasPrefix(pair, "OTEL_")
	}), "DECKLOG_HOME="+h.Dir)
	if config != "" {
		if err := os.WriteFile(h.Path("decklog.yaml"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

// Path names a file in the home.
func (h *Home) Path(name string) string { return filepath.Join(h.Dir, name) }

// Puppet returns the command line of the server in e2e/puppet.
func (h *Home) Puppet(flags ...string) []string {
	return append([]string{testenv.Build(h.t, "./e2e/puppet")}, flags...)
}

// Command prepares decklog on this home.
func (h *Home) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Build(h.t, "./cmd/decklog"), args...)
	cmd.Env, cmd.WaitDelay = h.Env, Patience
	return cmd
}

// Run runs a command that must succeed, and returns its output.
func (h *Home) Run(args ...string) []byte {
	h.t.Helper()
	var stderr bytes.Buffer
	cmd := h.Command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("decklog %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return out
}

// Row is a row as a script reads it.
type Row struct {
	ID, Tool, Error string
	Continues       string
	Warnings        []string
	TraceID         string `json:"trace_id"`
	OK, Truncated   bool
	DurationMS      float64 `json:"duration_ms"`
	ResultBytes     int     `json:"result_bytes"`
	Arguments       json.RawMessage
}

// Mark is the argument by which a test knows its call again, if the row has it.
func (r Row) Mark() string {
	var arguments struct{ Mark string }
	_ = json.Unmarshal(r.Arguments, &arguments) // arguments need not be an object
	return arguments.Mark
}

// Rows returns all rows, oldest first.
func (h *Home) Rows() []Row {
	h.t.Helper()
	return Lines[Row](h.t, h.Run("export"))
}

// Entry is an audit entry as a script reads it.
type Entry struct{ Kind, Call, Approval, Outcome, Input string }

// Trail verifies the audit trail and returns its entries.
func (h *Home) Trail() []Entry {
	h.t.Helper()
	h.Run("audit", "verify")
	return Lines[Entry](h.t, h.Run("audit", "export"))
}

// Lines decodes JSON Lines.
func Lines[T any](t testing.TB, text []byte) (values []T) {
	t.Helper()
	for line := range bytes.Lines(text) {
		var v T
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatalf("%v in %.300s", err, line)
		}
		values = append(values, v)
	}
	return values
}

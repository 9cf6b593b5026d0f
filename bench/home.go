package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// home is a scratch home with the default configuration. Its workspace is new
// too, so that rounds can share one PostgreSQL.
type home string

// newHome serves upstream, the YAML of a url or a command, as /mcp/bench.
func newHome(upstream string) home {
	h := home(must(os.MkdirTemp(scratch, "home")))
	var config []byte
	if *storeURL != "" {
		key := filepath.Join(string(h), "shared-key") // a store serves only nodes with one key, from run to run
		check(os.WriteFile(key, bytes.Repeat([]byte("b"), 32), 0o600))
		config = fmt.Appendf(config, "store: %q\nkey_file: %q\n", *storeURL, key)
	}
	if upstream != "" {
		config = fmt.Appendf(config, "servers: {bench: {workspace: %s, %s}}\n", h.workspace(), upstream)
	}
	if config != nil {
		check(os.WriteFile(filepath.Join(string(h), "decklog.yaml"), config, 0o600))
	}
	return h
}

func (h home) workspace() string { return filepath.Base(string(h)) }

func (h home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, append([]string{"--workspace", h.workspace()}, args...)...)
	cmd.Env = append(os.Environ(), "DECKLOG_HOME="+string(h), "DECKLOG_CONFIG=")
	cmd.Stderr = os.Stderr
	return cmd
}

func (h home) wrapper() *exec.Cmd { return h.command("run", "--", self, "as-server") }

// settle checks that the figure was earned: every call has its row in the
// store, and none was left in a journal. Then it removes the home.
func (h home) settle(tool string, want int) {
	left := must(filepath.Glob(filepath.Join(string(h), "journals", "*")))
	var summary map[string]struct{ Calls, Failed int }
	check(json.Unmarshal(must(h.command("summary", "--json").Output()), &summary))
	if got := summary[tool]; got.Calls != want || got.Failed != 0 || len(left) > 0 {
		check(fmt.Errorf("%d calls left %+v in the store, and %d journal files", want, got, len(left)))
	}
	check(os.RemoveAll(string(h)))
}

//go:build linux

// Package faults breaks the real binary's world under load, and then checks
// that the records are still true. docs/performance.md has the long forms.
package faults

import (
	"bytes"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

var (
	seed  = flag.Uint64("seed", 1, "picks the moments of the faults")
	kills = flag.Int("kills", testenv.Size(4, 6), "how often each test of kill -9 kills")
	long  = flag.Bool("long", false, "also run what waits out a deadline, needs much memory, or mounts a tmpfs")
	soak  = flag.Duration("soak", 0, "how long TestSoak runs")
)

// TestMain runs more tests at once than there are cores, as most of them wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

func needLong(t *testing.T) {
	t.Helper()
	if !*long {
		t.Skip("it needs -long")
	}
}

const config = `%s
rules: [{tool: change, when: args.mark == "gated", approval: {wait: 20ms}}, %s]
servers: {puppet: %s, %s}
`

// run is one home, and what clients and servers saw happen on it.
type run struct {
	*rig.Home
	t      *testing.T
	side   string   // for the servers' own records, out of any fault's reach
	server []string // the command line
	url    string   // the server's, if it has one
	key    func() string
	issuer *accesstest.Issuer
	lastID atomic.Int64

	stopRemote func()

	hooked    map[string]*hooked // by mark; the agent's own while it works
	hookKills int

	mu       sync.Mutex        // guards the rest
	answered map[string]string // a call's trace id to its error code
	counts   map[outcome]int
	lost     int // rows that decklog said it had lost
}

// setup is what a test wants other than the usual.
type setup struct {
	dir, config, rule string
	pages             string   // further pages of tools
	env               []string // of decklog
	workspaces        int      // w0, w1 and so on each have a server of that name
	stubborn          bool     // the server does not end unless it is killed
	remote            bool     // the server is behind a URL
	oauth, http2      bool     // the gateway takes tokens; it speaks TLS
}

func newRun(t *testing.T, s setup) *run {
	if s.dir == "" {
		s.dir = t.TempDir()
	}
	r := &run{Home: rig.NewHomeIn(t, s.dir, ""), t: t, side: t.TempDir(), answered: map[string]string{}, counts: map[outcome]int{}, hooked: map[string]*hooked{}}
	r.Env = append(r.Env, s.env...)
	r.server = append([]string{"env", "-u", "GODEBUG"},
		r.Puppet("-changes="+r.side+"/changes", "-pids="+r.side+"/pids", "-pages="+r.side+"/pages", "-hung="+r.side+"/hung", fmt.Sprint("-stubborn=", s.stubborn))...)
	ok(t, os.WriteFile(r.side+"/pages", []byte(s.pages), 0o600))
	reach := "command: ['" + strings.Join(r.server, "', '") + "']"
	if s.remote {
		remote := rig.Listen(t, exec.Command(r.server[0], append(r.server[1:], "-listen=127.0.0.1:0")...))
		t.Cleanup(remote.Kill)
		r.url, r.stopRemote = remote.URL(), remote.Kill
		reach = "url: '" + r.url + "'"
	}
	if s.oauth {
		r.issuer = accesstest.NewIssuer(t)
		s.config += fmt.Sprintf("\nauth: {oidc: {issuer: %q, audience: %q, workspace_claim: org}}", r.issuer.URL, accesstest.Audience)
	}
	text := fmt.Appendf(nil, config, s.config, s.rule, "{"+reach+"}", repeat(s.workspaces, "w%[1]d: {workspace: w%[1]d, "+reach+"}"))
	ok(t, os.WriteFile(r.Path("decklog.yaml"), text, 0o600))
	r.key = sync.OnceValue(func() string {
		return rig.Lines[struct{ Secret string }](t, r.Run("keys", "create", "load", "--scope", "read,write,destructive,logs,approve", "--json"))[0].Secret
	})
	t.Cleanup(r.killServers)
	return r
}

// random is seeded by the flag and the test's name, so that a test draws the
// same numbers whichever others run.
func random(t *testing.T) *rand.Rand {
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

// servers returns the ids of this run's servers that still run.
func (r *run) servers() (pids []int) {
	for _, word := range r.noted("pids") {
		// The id may be another process's by now.
		if command, _ := os.ReadFile("/proc/" + word + "/cmdline"); bytes.Contains(command, []byte(r.side+"/pids")) {
			pid, _ := strconv.Atoi(word)
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *run) killServers() {
	for _, pid := range r.servers() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
	}
}

// noted returns what the servers have appended to one of their files.
func (r *run) noted(name string) []string {
	text, _ := os.ReadFile(filepath.Join(r.side, name)) // there may be none yet
	return strings.Fields(string(text))
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

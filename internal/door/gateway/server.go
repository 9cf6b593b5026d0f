package gateway

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/relay"
	"github.com/decklog/decklog/internal/upstream"
)

// How many large messages are read at once: from one server, and from all. A server
// or a caller has only a part of all, so that one which stalls holds up no other.
const (
	maxReading, maxReadingPerCaller       = 6, 2
	maxAllReading, maxAllReadingPerCaller = 24, 6
)

// server is one that the gateway serves: a URL, a command, or the log tools.
type server struct {
	name    string
	config  atomic.Pointer[config.Server]
	options relay.Options // without Dial and Sharing
	reading *fair.Semaphore
	limits  []*sessionLimit
	alive   *fair.Pool // its sessions' processes, with those that are stopping

	remote  *upstream.Remote
	tokens  upstream.Tokens // the remote's
	command *upstream.Command
	folder  string                // where the command reads relative paths from
	shared  map[bool]*relay.Relay // the command's, for callers with no session, by whether they are modern

	ourLogging atomic.Bool
	posts      atomic.Int64 // handlers that a drain waits for
	draining   atomic.Bool
	closing    sync.WaitGroup // sessions that have ended

	shut bool // the table of sessions guards it
}

func (g *Gateway) newServer(c config.Server) *server {
	log := g.Guard.Log.With("server", c.Name)
	s := &server{name: c.Name, options: relay.Options{Guard: g.Guard, Log: log}, reading: fair.NewSemaphore(maxReading, maxReadingPerCaller)}
	s.limits = []*sessionLimit{g.allSessions}
	s.config.Store(&c)
	switch {
	case c.URL != "":
		address, _ := url.Parse(c.URL) // the configuration has checked it
		s.remote, s.tokens = upstream.NewRemote(address, c.Headers, log), g.tokens(c, address)
	case c.Command != nil:
		dir, _ := os.Getwd() // without one, relative paths give no record
		s.folder = agent.ServerFolder(c.Command, dir)
		s.command = &upstream.Command{Stdio: upstream.Stdio{Stderr: g.Stderr, Log: log}, Argv: c.Command}
		s.command.Throttle = g.throttle(s, fair.Caller{Workspace: c.Workspace, ID: "shared processes of " + c.Name})
		s.command.Environ = func() []string {
			return append(slices.DeleteFunc(g.Guard.Settings().Config.CommandEnviron(c), signsInToCollector), c.Env...)
		}
		children := sessionLimit{refusal: fmt.Sprintf("the server has a limit of %d sessions", g.MaxChildren), oneServer: true, processes: true}
		s.limits = []*sessionLimit{newSessionLimit(g.MaxChildren, children), g.allProcesses, g.allSessions}
		s.alive = fair.NewPool(2*int64(g.MaxChildren)+2, 1)
		s.shared = map[bool]*relay.Relay{}
		for _, modern := range []bool{false, true} {
			awaited := func() []fair.Caller { return s.shared[modern].Awaited() }
			s.shared[modern] = s.newRelay(relay.Multiplexed, func(to upstream.Receiver) upstream.Conn { return s.command.Shared(to, modern, awaited) })
		}
	}
	return s
}

// signsInToCollector reports whether a NAME=value is the gateway's credential for
// its telemetry. Under a wrapper the same variable may be meant for the server.
func signsInToCollector(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return strings.HasPrefix(name, "OTEL_EXPORTER_OTLP_") && (strings.HasSuffix(name, "_HEADERS") || strings.Contains(name, "_CLIENT_"))
}

// update takes a changed configuration, unless that makes it another server.
func (s *server) update(c config.Server) bool {
	old := s.config.Load()
	if c.URL != old.URL || c.Workspace != old.Workspace || !slices.Equal(c.Command, old.Command) || !slices.Equal(c.Env, old.Env) ||
		c.ClientCredentials != old.ClientCredentials || c.CallerHeader != old.CallerHeader {
		return false
	}
	s.config.Store(&c)
	if s.remote != nil {
		s.remote.SetHeader(c.Headers)
	}
	return true
}

// profile finds one by name. The server's own address has none, and narrows nothing.
func (s *server) profile(name string) (config.Profile, bool) {
	for _, p := range s.config.Load().Profiles {
		if p.Name == name {
			return p, true
		}
	}
	return config.Profile{}, name == ""
}

func (s *server) newRelay(sharing relay.Sharing, dial upstream.Dial) *relay.Relay {
	o := s.options
	o.Sharing, o.Dial = sharing, dial
	return relay.New(o)
}

// throttle counts a caller's large messages from a server, against that server's limit and the gateway's.
func (g *Gateway) throttle(s *server, caller fair.Caller) upstream.Throttle {
	return func(ctx context.Context) (func(), error) {
		ofServer, err := s.reading.Acquire(ctx, fair.Caller{ID: caller.ID}, 1)
		if err != nil {
			return nil, err
		}
		ofAll, err := g.reading.Acquire(ctx, caller, 1)
		if err != nil {
			ofServer()
			return nil, err
		}
		return func() { ofAll(); ofServer() }, nil
	}
}

// connect returns the relay for a new session, and describes the server to the
// guard. Nothing is started or contacted yet.
func (g *Gateway) connect(a address, caller access.Principal, private bool) (*relay.Relay, guard.Upstream) {
	s, c, sharing := a.server, a.server.config.Load(), relay.Separate
	if private {
		sharing = relay.Private
	}
	described := guard.Upstream{Workspace: c.Workspace, Name: c.Name, Folder: s.folder, Origin: c.URL + strings.Join(c.Command, "\x00")}
	switch { // a command has a process for each era
	case private:
	case a.modern:
		described.Shared = "modern"
	default:
		described.Shared = "legacy"
	}
	throttle := g.throttle(s, a.owner.Caller)
	var dial upstream.Dial
	switch {
	case s.remote != nil:
		dial = func(to upstream.Receiver) upstream.Conn {
			return s.remote.Dial(to, upstream.RemoteOptions{
				PassThrough: true, Sessionless: !private, Throttle: throttle, Hold: g.holdStream(a.owner),
				Tokens: s.tokens, Identity: identity(c.CallerHeader, caller),
			})
		}
	case s.command == nil:
		described, dial = g.LogTools(a.owner.Workspace, a.owner.ID, a.owner.onlyRowsOf)
	case private:
		dial = func(to upstream.Receiver) upstream.Conn { return s.command.Session(to, throttle) }
	default:
		return s.shared[a.modern], described
	}
	return s.newRelay(sharing, dial), described
}

package guard

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// Both Go SDKs send a lifetime of zero, so a list has a least one.
	minListLifetime = 30 * time.Second
	maxListLifetime = 5 * time.Minute

	// How long a call waits for the first list, and for a newer one. A server
	// that is busy with a slow tool may not answer at all.
	firstListWait = 10 * time.Second
	newerListWait = time.Second
	fetchTimeout  = time.Minute

	// Refusals and failures cause at most this many fetches at once, and then one a second.
	fetchBurst    = 4
	fetchInterval = time.Second

	maxPages = 1000
	maxTools = 20_000
)

// Lister sends a tools/list with these params, and returns its result.
type Lister func(ctx context.Context, params []byte) (result []byte, err error)

// Upstream describes a server to guard.
type Upstream struct {
	Workspace string
	// Name is the operator's name for the server. Without one it goes by the
	// name that it first declared, and until then by Fallback.
	Name, Fallback string
	Origin         string // the command or URL; it is digested, never stored
	Dir            string // the folder that Origin is relative to, if it is
	Folder         string // where it reads relative paths from; "" unless it sees our files
	List           Lister
	// Shared names the process or address that the connection shares with other
	// callers. It is empty if the connection is a session of its own.
	Shared string
	// Local says that List asks this process. That is quick, so even a cancelled
	// call waits for it, and its row names the tool.
	Local bool
	// Wrapped says that the client started this process, so its hooks see these calls too.
	Wrapped bool
	// Own marks decklog's own log tools. They need the logs scope, are not
	// pinned, and their results are not kept.
	Own     bool
	Aliases map[string]string // other spellings of a tool's name, which the server accepts too
}

// Server is an upstream and its tool list, as one connection or credential sees it.
type Server struct {
	Upstream
	guard  *Guard
	naming naming
	pins   pins

	mu        sync.Mutex // guards the rest
	list      *toolList
	changedAt time.Time // when the server last said that its list changed
	fetching  *fetch
	spentTo   time.Time // the fetch budget is spent up to this time
	failure   error     // of the last fetch
}

type fetch struct {
	done     chan struct{}
	started  time.Time
	patience time.Time // calls wait for it until then
}

// NewServer starts to guard an upstream. Nothing is fetched until a call needs it.
func (g *Guard) NewServer(u Upstream) *Server {
	s := &Server{Upstream: u, guard: g}
	if u.Name == "" {
		s.recallName()
	}
	return s
}

// ListChanged notes the server's word that its tools have changed.
func (s *Server) ListChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changedAt = time.Now()
}

// Observe learns from a client's own tools/list, asked at the given time, so
// that the definitions that are pinned are those that the agent saw.
func (s *Server) Observe(params, result []byte, asked time.Time) {
	page, ok := wire.ParseToolPage(result)
	if !ok {
		return
	}
	s.hear(result, false)
	whole := page.Next == nil && wire.String(wire.Get(params, "cursor")) == ""
	s.learn(page, whole, asked)
}

func (s *Server) cached(name string) *tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list.find(name)
}

// current returns the list, and first fetches it if it is missing or out of date.
func (s *Server) current(ctx context.Context, meta wire.Meta) *toolList {
	s.mu.Lock()
	list, need := s.list, s.changedAt
	switch {
	case list == nil:
	case list.asOf.Before(need):
	case s.fetching != nil || time.Now().Before(list.expires):
		s.mu.Unlock()
		return list
	default:
		need = list.expires
	}
	// With no list every call is refused, so each may see whether the server is back.
	return s.await(ctx, meta, need, s.failure != nil && (list != nil || !errors.Is(s.failure, ErrUnreached)))
}

// lastFailure returns the error of the last fetch.
func (s *Server) lastFailure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// HeaderParams returns the arguments that a listed tool wants repeated in headers.
func (s *Server) HeaderParams(ctx context.Context, meta wire.Meta, name string) []wire.HeaderParam {
	if t := s.current(ctx, meta).find(name); t != nil {
		return t.headers
	}
	return nil
}

// since returns a whole list no older than t, if one can be had at a bounded
// rate, and otherwise the newest there is.
func (s *Server) since(ctx context.Context, meta wire.Meta, t time.Time) *toolList {
	s.mu.Lock()
	return s.await(ctx, meta, t, true)
}

// await takes over the lock that its caller holds.
func (s *Server) await(ctx context.Context, meta wire.Meta, need time.Time, rationed bool) *toolList {
	defer s.mu.Unlock()
	if s.Local {
		ctx = context.WithoutCancel(ctx)
	}
	for s.list == nil || !s.list.complete || s.list.asOf.Before(need) {
		if s.fetching == nil {
			if rationed && !s.ration() {
				break
			}
			s.startFetch(meta)
		}
		f := s.fetching
		s.mu.Unlock()
		finished := f.wait(ctx)
		s.mu.Lock()
		if !finished || !f.started.Before(need) {
			break
		}
	}
	return s.list
}

func (s *Server) ration() bool {
	now := time.Now()
	if s.spentTo.Before(now) {
		s.spentTo = now
	}
	if s.spentTo.Sub(now) >= fetchBurst*fetchInterval {
		return false
	}
	s.spentTo = s.spentTo.Add(fetchInterval)
	return true
}

func (f *fetch) wait(ctx context.Context) (finished bool) {
	timer := time.NewTimer(time.Until(f.patience))
	defer timer.Stop()
	select {
	case <-f.done:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

func (s *Server) startFetch(meta wire.Meta) {
	f := &fetch{done: make(chan struct{}), started: time.Now()}
	f.patience = f.started.Add(newerListWait)
	// A server that refused us was not hanging, and a call that gave up on it would repeat a refusal which may be over.
	refused, _ := errors.AsType[*Unreached](s.failure)
	if s.list == nil && (s.failure == nil || refused != nil && refused.Status != 0) {
		f.patience = f.started.Add(firstListWait)
	}
	s.fetching = f
	s.guard.workers.Go(func() {
		defer close(f.done)
		all, err := s.readPages(meta)
		if err == nil || len(all.Tools) > 0 {
			s.learn(all, err == nil, f.started)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil && s.failure == nil && !errors.Is(err, ErrServerGone) && s.guard.background.Err() == nil {
			s.guard.Log.Warn("the server's tool list could not be read; tools that are not known count as destructive, and must meet the rules of any effect that they may have", "server", s.Name(), "error", redact.Text(err.Error()))
		}
		s.fetching, s.failure = nil, err
	})
}

// readPages returns all pages as one; after an error, those that it had read.
func (s *Server) readPages(meta wire.Meta) (all wire.ToolPage, err error) {
	ctx, cancel := context.WithTimeout(s.guard.background, fetchTimeout)
	defer cancel()
	size, seen := 0, make(map[string]bool)
	for cursor := wire.ID(nil); len(seen) < maxPages && len(all.Tools) < maxTools && size < wire.MaxFrame; {
		result, err := s.List(ctx, wire.ListParams(meta, cursor))
		if err != nil {
			return all, err
		}
		page, ok := wire.ParseToolPage(result)
		if !ok {
			return all, errors.New("the result of tools/list has no list of tools")
		}
		s.hear(result, false)
		all.Tools, all.TTL, size = append(all.Tools, page.Tools...), page.TTL, size+len(result)
		// A cursor that comes round again has nothing new behind it.
		if cursor = page.Next; cursor == nil || seen[string(cursor)] {
			return all, nil
		}
		seen[string(cursor)] = true
	}
	return all, errors.New("the tool list is too long")
}

// learn replaces the list with a whole one, or adds a part to it.
func (s *Server) learn(page wire.ToolPage, whole bool, asOf time.Time) {
	listed := s.guard.toolsOf(page) // outside the lock, since it may wait for the semaphore
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &toolList{tools: make(map[string]*tool), complete: whole, asOf: asOf,
		expires: time.Now().Add(min(max(page.TTL, minListLifetime), maxListLifetime))}
	if !whole && s.list != nil && len(s.list.tools) < maxTools {
		*list = *s.list
		list.tools = maps.Clone(list.tools)
	}
	for _, t := range listed {
		list.tools[t.name] = t
	}
	isNew := s.list == nil || !maps.Equal(list.tools, s.list.tools)
	if isNew && s.Wrapped {
		s.guard.meanwhile(func(context.Context) { s.announce(agent.Client(), s.Name(), list) })
	}
	if s.list = list; isNew && !s.Own {
		s.guard.meanwhile(func(ctx context.Context) { s.review(ctx, list) })
	}
}

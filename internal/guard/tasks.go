package guard

import (
	"context"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	// maxTasks is how many stay in memory at least. The store has the others, and other processes' too.
	maxTasks = 10_000
	// taskWait is how long a server's message waits for the store.
	taskWait = time.Second
)

// task is a task that a call has started.
type task struct {
	admission.Task
	id string // as it may be stored

	// These are for a row that no request causes.
	caller  Caller
	session *Session
	profile config.Profile

	mu     sync.Mutex // guards the rest
	ended  bool
	code   call.Code
	proven bool // by the call's own result, and not only by a status
}

// taskKeys say which task an id means. A server may number each session's tasks
// from 1, so near is the session's own. far is the newest of any session, and is stored.
type taskKeys struct{ near, far audit.Digest }

func (g *Guard) taskKeys(c *Call, id string) taskKeys {
	s := c.Server
	far := g.Keys.Bytes("task", []byte(s.Workspace), []byte(s.Upstream.Name), []byte(s.Origin), []byte(s.Dir), []byte(s.Shared), []byte(id))
	if s.Shared != "" {
		return taskKeys{far, far}
	}
	return taskKeys{g.Keys.Bytes("task of session", []byte(far), []byte(c.Session.id)), far}
}

func newTask(c *Call, id string, inherited admission.Task) *task {
	return &task{Task: inherited, id: redact.Label(id), caller: c.Caller, session: c.Session, profile: c.Profile}
}

// keepTask binds a task to its caller, before the caller has heard of it.
func (g *Guard) keepTask(c *Call, id string, inherited admission.Task) {
	keys, t := g.taskKeys(c, id), newTask(c, id, inherited)
	g.tasks.Put(keys.near, t)
	g.tasks.Put(keys.far, t)
	ctx, cancel := context.WithTimeout(context.Background(), taskWait)
	defer cancel()
	if err := g.Store.KeepTask(ctx, c.Server.Workspace, keys.far, inherited, time.Now()); err != nil {
		g.Log.Warn("a task could not be stored, so only this process can serve it", "call", inherited.Call, "error", redact.Text(err.Error()))
	}
}

// findTask returns the caller's task of that id, or nil.
func (g *Guard) findTask(ctx context.Context, c *Call, id string) (*task, error) {
	keys := g.taskKeys(c, id)
	t, near := g.tasks.Find(keys.near)
	if !near {
		t, _ = g.tasks.Find(keys.far)
	}
	if t == nil {
		stored, found, err := g.Store.Task(ctx, keys.far)
		if !found {
			return nil, err
		}
		t = newTask(c, id, stored)
	}
	if t.Owner == c.Caller.identity() {
		t = g.tasks.Get(keys.near, func() *task { return t })
	}
	if t.Owner != c.Caller.identity() {
		return nil, nil
	}
	return t, nil
}

// end reports whether an outcome is news. A result may correct a status, once.
func (t *task) end(code call.Code, proven bool) (news bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended && (t.proven || !proven) {
		return false
	}
	news = !t.ended || outcome(code) != outcome(t.code)
	t.ended, t.code, t.proven = true, code, proven
	return news
}

func (t *task) hasEnded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

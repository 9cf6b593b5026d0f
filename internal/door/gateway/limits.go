package gateway

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/fair"
)

const (
	maxSessionsPerKey = 1000
	// Many clients leave without a DELETE. At a stdio server's limit, a session
	// that has been idle for this long gives way to a new one.
	evictAfter = time.Minute

	descriptorsOfProcess = 4 // three pipes and a handle
)

var errKeyHasTooMany = errors.New("this key has too many MCP sessions open; end some with DELETE")

// A sessionLimit is one that legacy sessions count against.
type sessionLimit struct {
	*fair.Pool
	refusal   string
	oneServer bool // and so one workspace, which need leave nothing for others
	processes bool // an idle session is costly here, and gives way
}

func newSessionLimit(total int, l sessionLimit) *sessionLimit {
	l.Pool = fair.NewPool(int64(max(total, 1)), 1)
	return &l
}

func (l *sessionLimit) holder(o owner) fair.Caller {
	if l.oneServer {
		return fair.Caller{ID: o.ID}
	}
	return o.Caller
}

func (l *sessionLimit) counts(s *session) bool {
	return s.private && slices.Contains(s.server.limits, l)
}

// The methods below need the lock.

// reserve counts a legacy session against the limits.
func (t *sessions) reserve(a address) error {
	if a.owner.ID != "" && t.openByOwner[a.owner] >= maxSessionsPerKey {
		return errKeyHasTooMany
	}
	if err := a.server.started(a.owner); err != nil {
		return fmt.Errorf("too many of the server's processes have yet to stop: %w; retry later", err)
	}
	for i, l := range a.server.limits {
		if err := t.take(l, a.owner); err != nil {
			giveBack(a.server.limits[:i], a.owner)
			a.server.stopped(a.owner)
			return fmt.Errorf("%s: %w; end a session with DELETE, or retry later", l.refusal, err)
		}
	}
	t.open++
	t.openByOwner[a.owner]++
	return nil
}

// unreserve leaves the process in its server's count, until it has stopped.
func (t *sessions) unreserve(a address) {
	giveBack(a.server.limits, a.owner)
	t.open--
	t.openByOwner[a.owner]--
	if t.openByOwner[a.owner] == 0 {
		delete(t.openByOwner, a.owner)
	}
}

func giveBack(limits []*sessionLimit, o owner) {
	for _, l := range limits {
		l.Give(l.holder(o), 1)
	}
}

// take finds a place in a limit, if need be that of a session which can give way.
func (t *sessions) take(l *sessionLimit, o owner) error {
	taker := l.holder(o)
	err := l.Take(taker, 1)
	if err == nil {
		return nil
	}
	var yielding *session
	if l.processes {
		modest, since := l.Modest(taker), time.Now().Add(-evictAfter)
		yielding = t.idlest(l, func(s *session) bool { return (modest || s.owner == o) && s.idleSince(since) })
	}
	if greediest, found := l.Greediest(taker); found && yielding == nil {
		yielding = t.idlest(l, func(s *session) bool { return l.holder(s.owner) == greediest && s.id != "" && !s.calling() })
	}
	if yielding == nil {
		return err
	}
	t.remove(yielding)
	l.Force(taker, 1)
	return nil
}

func (t *sessions) idlest(l *sessionLimit, eligible func(*session) bool) (idlest *session) {
	for s := range t.all {
		if (idlest == nil || s.lastUsed.Before(idlest.lastUsed)) && l.counts(s) && eligible(s) {
			idlest = s
		}
	}
	return idlest
}

// started counts a session's process until it has stopped, which some are slow to do.
func (s *server) started(o owner) error {
	if s.alive == nil {
		return nil
	}
	return s.alive.Take(fair.Caller{ID: o.ID}, 1)
}

func (s *server) stopped(o owner) {
	if s.alive != nil {
		s.alive.Give(fair.Caller{ID: o.ID}, 1)
	}
}

package gateway

import (
	"time"

	"github.com/decklog/decklog/internal/fair"
)

const MaxSessionsPerKey, MaxRequests = maxSessionsPerKey, maxRequests

// Requests stands in for this many more open requests of a caller's.
func (g *Gateway) Requests(of fair.Caller, more int64) { g.requests.Force(of, more) }

// Age makes every session seem to have been idle for this long.
func (g *Gateway) Age(by time.Duration) {
	g.sessions.mu.Lock()
	defer g.sessions.mu.Unlock()
	for s := range g.sessions.all {
		s.lastUsed = time.Now().Add(-by)
	}
}

// FillUnread stands in for replies that a key of the default workspace has not read.
func (g *Gateway) FillUnread(key string) (release func()) {
	release, _ = g.unread.TryAcquire(fair.Caller{Workspace: "default", ID: key}, maxUnreadPerCaller)
	return release
}

// FillReading stands in for large messages that a key of the default workspace is getting from other servers.
func (g *Gateway) FillReading(key string) (release func()) {
	release, _ = g.reading.TryAcquire(fair.Caller{Workspace: "default", ID: key}, maxAllReadingPerCaller)
	return release
}

// Sweep ends the sessions that are due, now.
func (g *Gateway) Sweep() { g.sessions.sweep(time.Now()) }

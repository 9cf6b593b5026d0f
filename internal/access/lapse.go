package access

import (
	"errors"
	"time"
)

// ErrShutOut is the cause of a request's context that Require has ended.
var ErrShutOut = errors.New("your credential was revoked, has expired or no longer allows this")

// Lapsed reports whether a caller who was let in at a path is now shut out: its
// key is revoked or has expired, its subject is blocked, or "auth:" or its roles
// have changed. A token that has run out does not count, since its subject comes back with the next one.
func (g *Gate) Lapsed(p Principal, path string) bool {
	m := g.mode.Load()
	if !m.open && p.life != nil && (p.life.Err() != nil || p.key.Expired(time.Now())) {
		return true
	}
	return !g.admits(&request{who: p, path: path})
}

// TokenExpiry is when the principal's token runs out, if it has one. What has no
// end of its own, such as a stream, must end then.
func (p Principal) TokenExpiry() (at time.Time, ok bool) {
	if p.token == nil {
		return at, false
	}
	return p.token.until, true
}

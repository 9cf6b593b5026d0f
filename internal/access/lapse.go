package access

import "time"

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

package redact

import "github.com/decklog/decklog/internal/record/redact/sensitive"

// elements is the state of a walk through one list or object.
type elements struct {
	parent    place
	object    object
	announced bool // the item before said that this one is a secret
}

// member is a key that has been read, and the place of its value.
type member struct {
	place
	key      []byte
	rank     rank
	whole    bool // key is not just the start of a huge one
	harmless bool
	protocol bool // the key is the envelope's
	onPath   bool
}

// item returns the place of the list's item at the cursor.
func (w *walker) item(e *elements) place {
	p := e.parent.inside()
	if e.announced && p.removed == sensitive.None {
		p.removed = sensitive.Secret
	}
	e.announced = w.announcesSecret()
	return p
}

// enter reads a key into m and applies the rules to it. Call leave after its value.
func (w *walker) enter(e *elements, m *member) {
	m.depth, m.removed = e.parent.depth+1, e.parent.removed
	m.key, m.whole = unescape(&w.arena, w.Key(), textWindow)
	m.zone, m.protocol = e.parent.zone.member(m.key)
	if m.protocol {
		m.harmless = true
		if m.zone == zonePayload || m.zone == zoneDetail {
			m.depth = 0 // levels are counted from the top of the payload
		}
		return
	}
	facts := w.explain(&e.object, m.key)
	m.class, m.role, m.harmless, m.onPath = facts.class, facts.role, facts.harmless, true
	m.holds, m.rank = facts.holds, facts.rank
	w.path = append(w.path, m.key)
	if e.parent.class == sensitive.Digest && m.class == sensitive.Neutral {
		m.class = sensitive.Digest // "hashes": {"a.txt": …}
	}

	byKey := facts.removal(w.Peek())
	switch {
	case m.removed != sensitive.None:
	case !m.whole, listed(w.rules.Redact, m.key, true):
		m.removed = byKey
		if byKey == sensitive.None {
			m.removed = sensitive.Private
		}
	case byKey != sensitive.None && !listed(w.rules.Keep, m.key, false):
		m.removed = byKey
	}
}

func (w *walker) leave(m *member) {
	if m.onPath {
		w.path = w.path[:len(w.path)-1]
	}
}

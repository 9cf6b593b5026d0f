package redact

import (
	"bytes"

	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// veil is how much of a removed list or object is hidden.
type veil uint8

const (
	veilAll    veil = iota
	veilValues      // its keys show
	veilMost        // and the values of its plain keys, such as type and region
)

// elements is the state of a walk through one list or object.
type elements struct {
	parent place
	object object
	list   list
}

func (w *walker) elementsAt(p place) elements {
	return elements{parent: p, object: object{start: w.Pos, about: p.about, parent: p.class}, list: list{grid: p.grid, columns: w.columns}}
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
	if p.argv {
		e.list.n++
		w.argv.current = e.list.n - 1
		return p
	}
	class, given, grid := w.next(&e.list)
	p.grid = grid
	if given && p.removed == sensitive.None && (!p.kept || class == sensitive.Credential) {
		p.class, p.removed = class, keyFacts{class: class}.removal(w.Peek())
	}
	return p
}

// enter reads a key into m and applies the rules to it. Call leave after its value.
func (w *walker) enter(e *elements, m *member) {
	m.depth, m.removed, m.veil, m.about = e.parent.depth+1, e.parent.removed, e.parent.veil, e.parent.about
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
	m.holds, m.rank, m.grid, m.proper = facts.holds, facts.rank, facts.grid, facts.proper
	w.path = append(w.path, m.key)
	if facts.about != anything {
		m.about = facts.about
	}
	if m.class == sensitive.Neutral && (e.parent.class == sensitive.Digest || bytes.HasPrefix(m.key, []byte("$"))) {
		m.class = e.parent.class // "hashes": {"a.txt": …}, "owner": {"$eq": …}
	}

	first := w.Peek()
	byKey, nests := facts.removal(first), first == '{' || first == '['
	if m.veil == veilMost && byKey == sensitive.None && !nests && (facts.plain || m.removed == sensitive.Private && facts.locates) {
		m.removed, m.veil = sensitive.None, veilAll
	}
	switch {
	case !m.whole, listed(w.rules.Redact, m.key, true):
		m.removed, m.veil = byKey, veilAll
		if byKey == sensitive.None {
			m.removed = sensitive.Private
		}
	case m.removed != sensitive.None:
		if byKey != sensitive.None && facts.veil == veilAll {
			m.veil = veilAll
		}
	case listed(w.rules.Keep, m.key, false):
		m.class, m.kept = sensitive.Neutral, true
	case byKey != sensitive.None:
		m.removed, m.veil = byKey, facts.veil
		if facts.mayDescribe && nests && w.hasPlainKey() {
			m.veil = veilMost
		}
	case first == '[' && (m.holds == meaning.Shell || m.holds == meaning.Arguments):
		m.argv = w.readArgv(&e.object, m.holds)
	}
}

func (w *walker) leave(m *member) {
	if m.onPath {
		w.path = w.path[:len(w.path)-1]
	}
}

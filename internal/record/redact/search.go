package redact

import "github.com/decklog/decklog/internal/record/redact/sensitive"

// wantsMore reports whether anything is still to be learned from a value that
// is not shown: removed strings, record ids, or a failed tool's code.
func (w *walker) wantsMore(p place) bool {
	if w.searching <= 0 || p.depth > searchDepth {
		w.found.more = w.found.more || p.zone == zonePayload && p.removed == sensitive.None && w.wantsIDs()
		return false
	}
	return w.collect || p.removed == sensitive.None && (w.wantsIDs() || w.wantsCode(p))
}

// search reads the value at the cursor and writes nothing.
func (w *walker) search(p place) {
	if !w.wantsMore(p) {
		w.Skip()
		return
	}
	switch first := w.Peek(); first {
	case '"':
		w.searchString(w.Str(), p)
	case '{', '[':
		closer := first + '}' - '{'
		e := w.elementsAt(p)
		if w.More(0, closer) {
			w.searchRest(&e, 0, closer)
		}
	default:
		text := w.Literal()
		w.searching -= len(text) + 1
		switch {
		case p.removed == sensitive.None:
			if p.role != roleID && len(w.rules.Records) == 0 || len(w.withEchoes(text, nil)) == 0 {
				w.noteLiteral(p, text)
			}
		case w.collect && len(text) > 0 && startsNumber(text[0]):
			w.echoes.note(text, p.removed)
		}
	}
}

// searchRest searches a list or object from element n, at which the cursor
// stands, and returns how many elements that was.
func (w *walker) searchRest(e *elements, n int, closer byte) int {
	for count := 1; ; count++ {
		if !w.wantsMore(e.parent) {
			commas, _ := w.SkipRest()
			return count + commas
		}
		w.searching -= 2
		if closer == ']' {
			w.search(w.item(e))
		} else {
			var m member
			w.enter(e, &m)
			w.searching -= len(m.key) + 3
			if w.collect && !m.harmless {
				w.noted(m.key, inKey(&w.finder, m.key))
			}
			w.search(m.place)
			w.leave(&m)
		}
		if !w.More(n+count, closer) {
			return count
		}
	}
}

func (w *walker) searchString(raw []byte, p place) {
	w.searching -= min(len(raw), textWindow) + 1
	if p.removed == sensitive.None && p.class >= sensitive.Typed && len(raw) <= textMargin {
		p.removed = w.finder.Judge(raw, p.class)
	}
	if w.collect {
		w.echoes.noteRaw(raw, p.removed)
	}
	if mayHoldJSON(raw) && w.wantsMore(p) {
		found := w.found
		if !w.within(raw, p.inside(), (*walker).search) {
			w.found = found
		}
		return
	}
	if p.removed == sensitive.None && len(raw) <= maxID && (p.role != roleNone && p.role <= roleError || len(w.rules.Records) > 0) {
		w.scratch = w.scratch[:0]
		text, _ := unescape(&w.scratch, raw, maxID)
		if len(w.withEchoes(text, w.finder.Find(text, p.class))) == 0 {
			w.noteString(p, text)
		}
	}
}

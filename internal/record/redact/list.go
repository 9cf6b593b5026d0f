package redact

import (
	"bytes"

	"github.com/decklog/decklog/internal/jsonscan"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// grid is a list's part in a table.
type grid uint8

const (
	gridNone  grid = iota
	gridTable      // its items are rows
	gridRow        // its items are cells
	gridBare       // its items are cells of unknown columns
)

// list is what is known of the list being read.
type list struct {
	grid      grid
	columns   []sensitive.Class
	n         int
	announced bool // the item before said that this one is a secret
}

// next returns what the list says of the item at the cursor: its class, if it
// gives one, and its part in a table.
func (r *reader) next(l *list) (class sensitive.Class, given bool, g grid) {
	n, announced := l.n, l.announced
	l.n++
	l.announced = r.announcesSecret()
	switch isList := r.Peek() == '['; {
	case announced:
		return sensitive.Credential, true, gridNone
	case l.grid == gridRow && n < len(l.columns):
		return l.columns[n], true, gridNone
	case isList && l.grid == gridTable:
		r.columns = l.columns
		return 0, false, gridRow
	case isList && n == 0 && r.readHeader():
		l.grid, l.columns = gridTable, r.columns
		return 0, false, gridNone
	case isList:
		return 0, false, gridBare
	case l.grid == gridRow, l.grid == gridBare:
		return sensitive.Cell, true, gridNone
	}
	return 0, false, gridNone
}

// findColumns looks in o for the columns of the list at the cursor: a list of
// their names, or the SQL whose parameters it holds.
func (r *reader) findColumns(o *object, role role) grid {
	r.examine(o)
	first := r.Cursor
	first.More(0, ']')
	shape, bare := gridRow, gridBare
	if first.Peek() == '[' {
		shape, bare = gridTable, gridNone
	}
	r.columns = nil
	switch {
	case first.Peek() == '{':
		return gridNone
	case o.columns > 0:
		r.readColumns(jsonscan.Cursor{Src: r.Src, Pos: o.columns}, 0)
		return shape
	case o.sql != nil:
		text, _ := unescape(&r.arena, o.sql, textWindow)
		for _, l := range meaning.Literals(string(text)) {
			for l.Parameter <= maxKeys && len(r.columns) < l.Parameter {
				r.columns = append(r.columns, sensitive.Cell)
			}
			if l.Parameter > 0 && l.Parameter <= maxKeys {
				r.columns[l.Parameter-1] = sensitive.ColumnClass(l)
			}
		}
		return shape
	case role == roleValue || role == roleRows:
		return bare
	}
	return gridNone
}

// readColumns takes a list of names, or of objects that each have one. An
// object around the list, such as a schema, is entered.
func (r *reader) readColumns(c jsonscan.Cursor, depth int) {
	if c.Peek() == '{' {
		for n := 0; depth < 2 && c.More(n, '}'); n++ {
			if key := c.Key(); r.keys.facts(key, &r.finder).role == roleColumns {
				r.readColumns(c, depth+1)
				return
			}
			c.Skip()
		}
		return
	}
	for n := 0; (n > 0 || c.Peek() == '[') && n < maxKeys && c.More(n, ']'); n++ {
		class := sensitive.Neutral
		switch c.Peek() {
		case '"':
			name, _ := unescape(&r.arena, c.Str(), textMargin)
			class = sensitive.ClassifyLabel(name)
		case '{':
			column := jsonscan.Cursor{Src: c.Raw()}
			for n := 0; column.More(n, '}'); n++ {
				if key := column.Key(); column.Peek() == '"' && r.keys.facts(key, &r.finder).labels {
					class = max(class, sensitive.ClassifyLabel(column.Str()))
				} else {
					column.Skip()
				}
			}
		default:
			c.Skip()
		}
		r.columns = append(r.columns, class)
	}
}

// readHeader takes the list at the cursor for a table's columns, if it reads
// like a first row that names them.
func (r *reader) readHeader() bool {
	c, labels, n := r.Cursor, 0, 0
	for ; n < maxKeys && c.More(n, ']'); n++ {
		if c.Peek() != '"' {
			return false
		}
		name, _ := unescape(&r.arena, c.Str(), textMargin)
		if bytes.ContainsAny(name, "@/") || len(name) > 0 && isDigit(name[0]) {
			return false
		}
		if sensitive.ClassifyLabel(name) >= sensitive.Party {
			labels++
		}
	}
	if labels == 0 || n == 2 && r.opensPair() {
		return false
	}
	r.columns = nil
	r.readColumns(r.Cursor, 0)
	return true
}

// opensPair is true at ["X-Api-Key", "…"], which is no header.
func (r *reader) opensPair() bool {
	c := r.Cursor
	c.More(0, ']')
	name := c.Str()
	c.More(1, ']')
	return c.Peek() == '"' && sensitive.Classify(name) == sensitive.Credential && sensitive.ClassifyLabel(c.Str()) == sensitive.Neutral
}

// announcesSecret reports whether the list's item at the cursor makes a secret
// of the next: a flag such as --token, or the name in [["X-Api-Key", …], …].
func (r *reader) announcesSecret() bool {
	if r.Peek() != '"' {
		return false
	}
	ahead := r.Cursor
	if bytes.HasPrefix(r.Src[r.Pos:], []byte(`"-`)) {
		return sensitive.IsSecretFlag(ahead.Str())
	}
	if !opensInnerList(r.Src[:r.Pos]) {
		return false
	}
	name := ahead.Str()
	if len(name) > sensitive.KeyTail || bytes.IndexByte(name, ' ') >= 0 || !ahead.More(1, ']') || ahead.Peek() != '"' {
		return false
	}
	ahead.Str()
	return ahead.Peek() == ']' && sensitive.Classify(name) == sensitive.Credential
}

// opensInnerList reports whether JSON ends in the bracket of a list inside a list.
func opensInnerList(json []byte) bool {
	json, opens := bytes.CutSuffix(bytes.TrimSpace(json), []byte("["))
	json = bytes.TrimSpace(json)
	return opens && (bytes.HasSuffix(json, []byte("[")) || bytes.HasSuffix(json, []byte(",")))
}

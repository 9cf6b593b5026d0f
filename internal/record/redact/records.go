package redact

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

var (
	// What a tool's name says it does; the words after it name the record.
	verbs = strings.Fields(`get list read fetch find search lookup show view describe count check query create add
		new make insert put post set update edit patch modify upsert save write rename move copy delete remove
		cancel close open reopen merge send submit approve reject archive restore assign import export place`)

	// These end the noun, as in get_order_by_id.
	prepositions = strings.Fields(`by for to from in on with of`)

	// A key that only wraps a record does not name its kind.
	wrappers = strings.Fields(`data result item record input param argument payload value filter where entry
		row object created updated deleted response request`)
)

// findings is what a call's bodies say about it. It is copied to be restored.
type findings struct {
	records  []string
	more     bool // some were left out
	code     string
	codeRank int // lower is better
}

func (w *walker) wantsIDs() bool {
	if w.found.more && len(w.found.records) == MaxRecords {
		return false
	}
	if len(w.rules.Records) == 0 {
		return !w.inResult || w.call.Change
	}
	return slices.ContainsFunc(w.rules.Records, func(r RecordPath) bool { return r.InResult == w.inResult })
}

func (w *walker) wantsCode(p place) bool {
	const deepest = 3 // {"errors": [{"code": …}]}
	return w.inResult && w.call.Failed && p.depth <= deepest
}

// noteString considers a string that redaction leaves whole.
func (w *walker) noteString(p place, text []byte) {
	if p.zone != zonePayload {
		return
	}
	if (p.role == roleCode || p.role == roleError) && w.wantsCode(p) && isCode(text) {
		if rank := 2*int(p.depth) + int(p.role-roleCode); w.found.code == "" || rank < w.found.codeRank {
			w.found.code, w.found.codeRank = string(text), rank
		}
	}
	w.noteID(p, text)
}

func (w *walker) noteLiteral(p place, text []byte) {
	if p.zone == zonePayload && len(text) > 0 && startsNumber(text[0]) {
		w.noteID(p, text)
	}
}

func (w *walker) noteID(p place, id []byte) {
	if p.role != roleID && len(w.rules.Records) == 0 || !w.wantsIDs() || !isID(id) {
		return
	}
	for _, r := range w.rules.Records {
		if r.InResult == w.inResult && slices.EqualFunc(r.Keys, w.path, func(a string, b []byte) bool { return a == string(b) }) {
			w.addRecord(append(w.record[:0], r.Kind...), id)
		}
	}
	if len(w.rules.Records) == 0 {
		if kind := w.kindOfID(w.record[:0]); len(kind) > 0 {
			w.addRecord(kind, id)
		}
	}
}

func (w *walker) addRecord(kind, id []byte) {
	record := append(append(kind, ':'), id...)
	for _, known := range w.found.records {
		if known == string(record) {
			return
		}
	}
	if w.found.records == nil {
		w.found.records = make([]string, 0, 4)
	}
	if len(w.found.records) == MaxRecords {
		w.found.more = true
		return
	}
	w.found.records = append(w.found.records, string(record))
}

// kindOfID appends the kind of the id under the last key of the path: the
// key's stem, else the key above it, else the tool's noun.
func (w *walker) kindOfID(dst []byte) []byte {
	key := w.path[len(w.path)-1]
	name := sensitive.Snake(dst, key)
	if stem := bytes.LastIndexByte(name, '_'); stem > 0 {
		if !w.mayNameKind(key) {
			return nil
		}
		return name[:stem]
	}
	if len(w.path) > 1 {
		if parent := w.path[len(w.path)-2]; w.mayNameKind(parent) {
			name = singular(sensitive.Snake(dst, parent))
			if len(name) > 0 && !isDigit(name[0]) && !slices.Contains(wrappers, string(name)) {
				return name
			}
		}
	}
	w.toolName = append(w.toolName[:0], w.call.Tool[:min(len(w.call.Tool), sensitive.KeyTail+1)]...)
	if w.mayNameKind(w.toolName) {
		if name = noun(sensitive.Snake(dst, w.toolName)); len(name) > 0 {
			return name
		}
	}
	return append(dst, "record"...)
}

func (w *walker) mayNameKind(name []byte) bool {
	return w.keys.facts(name, &w.finder).harmless && len(w.withEchoes(name, nil)) == 0
}

// noun finds "order" in delete_order, shop_list_orders, get_order_by_id and
// orders_delete. With no verb that we know, the first word is taken for one.
func noun(tool []byte) []byte {
	start, sawVerb := bytes.IndexByte(tool, '_')+1, false
	for i := 0; i < len(tool); {
		word, _, _ := bytes.Cut(tool[i:], []byte("_"))
		next := i + len(word) + 1
		switch {
		case !sawVerb && slices.Contains(verbs, string(word)):
			sawVerb, start = true, next
			if next > len(tool) {
				return singular(tool[:max(0, i-1)])
			}
		case i > start && slices.Contains(prepositions, string(word)):
			return singular(tool[start : i-1])
		}
		i = next
	}
	return singular(tool[start:])
}

func isID(text []byte) bool {
	if len(text) == 0 || len(text) > maxID || mayHoldJSON(text) {
		return false
	}
	for i, r := range string(text) {
		if r <= ' ' || r > '~' && (r == utf8.RuneError || !unicode.IsPrint(r) && !human.JoinerAt(string(text), i)) {
			return false
		}
	}
	return true
}

func isCode(text []byte) bool {
	return len(text) > 0 && len(text) <= maxCode && text[0] >= 'a' &&
		!bytes.ContainsFunc(text, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func startsNumber(c byte) bool { return c == '-' || isDigit(c) }

package store

import (
	"strconv"
	"strings"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
)

// A term is the hash of one thing that a filter can ask for, such as "tool
// refund in workspace shop". The index lists the milliseconds in which each
// term occurs. It only tells a scan where to skip to: Filter.Match decides, so
// a collision or a stale entry costs a little time and never a wrong row.
//
// Stored indexes depend on these hashes and on the values of field.
type term int64

type field byte

const (
	anyField        field = '*'
	toolField       field = 't'
	serverField     field = 's'
	effectField     field = 'e'
	failedField     field = 'f'
	errorField      field = 'c'
	statusField     field = 'h'
	sourceField     field = 'o'
	keyField        field = 'k'
	sessionField    field = 'n'
	traceField      field = 'x'
	recordField     field = 'r'
	recordKindField field = 'd'
	runField        field = 'u'
	projectField    field = 'p'
	tooManyField    field = 'm'
)

// termList gathers the terms of one workspace.
type termList struct {
	workspace uint64 // its hash
	terms     []term
}

func newTermList(workspace string, buffer []term) termList {
	const fnvBasis = 14695981039346656037
	return termList{fnv(fnvBasis, workspace), buffer[:0]}
}

// fnv continues an FNV-1a hash, which hash/fnv cannot do from a copied state.
func fnv(h uint64, s string) uint64 {
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return h
}

// term keeps 48 bits, which SQLite stores in six bytes.
func (l *termList) term(f field, value string) term {
	return term(fnv(l.workspace^uint64(f)<<56, value)*0x9e3779b97f4a7c15) >> 16
}

func (l *termList) add(f field, value string) {
	if value != "" {
		l.terms = append(l.terms, l.term(f, value))
	}
}

// addName leaves out calllog.None, which asks for rows that have no such term.
func (l *termList) addName(f field, name string) {
	if name != calllog.None {
		l.add(f, human.WithoutJoiners(name))
	}
}

func (l *termList) addNumber(f field, n int) {
	if n != 0 {
		l.add(f, strconv.Itoa(n))
	}
}

func (l *termList) addFlag(f field, set bool) {
	if set {
		l.add(f, "true")
	}
}

// addRecord adds the pieces between colons. So "order:7" has the terms of "7",
// and all but one of its terms are shared with other orders.
func (l *termList) addRecord(record string) {
	for {
		kind, rest, found := strings.Cut(record, ":")
		if !found {
			l.add(recordField, record)
			return
		}
		l.add(recordKindField, kind)
		record = rest
	}
}

// rowTerms returns the terms of a row whose id has the time ms.
func rowTerms(r *calllog.Row, ms int64, buffer []term) []term {
	l := newTermList(r.Workspace, buffer)
	l.addFlag(anyField, true)
	l.addName(toolField, r.Tool)
	l.addName(serverField, r.Server)
	l.add(effectField, string(r.Effect))
	l.addFlag(failedField, !r.OK())
	l.add(errorField, string(r.Error))
	l.add(errorField, r.ToolCode)
	l.addNumber(statusField, r.HTTPStatus)
	l.add(sourceField, string(r.Source))
	l.add(keyField, r.KeyID)
	l.add(keyField, r.User)
	l.add(sessionField, r.Session)
	if at, ok := traceTime(r.TraceID); !ok || at != ms {
		l.add(traceField, strings.ToLower(r.TraceID))
	}
	for _, record := range r.Records {
		l.addRecord(record)
	}
	l.add(runField, r.RunID)
	l.add(projectField, r.Project)
	l.addFlag(tooManyField, r.HasTooManyRecords())
	return l.terms
}

// filterSeekers returns one seeker for each term that a matching row must have.
func filterSeekers(f selection) []seeker {
	l := newTermList(f.Workspace, nil)
	l.addName(toolField, f.Tool)
	l.addName(serverField, f.Server)
	l.add(effectField, string(f.Effect))
	l.addFlag(failedField, f.Failed)
	l.add(errorField, f.Error)
	l.addNumber(statusField, f.Status)
	l.add(sourceField, string(f.Source))
	l.add(sessionField, f.Session)
	l.add(keyField, f.Owner)
	l.add(runField, f.Run)
	l.add(projectField, f.Project)
	l.addFlag(tooManyField, f.TooManyRecords)

	var seekers []seeker
	if table, ok := strings.CutPrefix(f.Record, "table:"); ok && table != strings.ToLower(table) && !strings.Contains(table, ":") {
		seekers = append(seekers, seeker{{term: l.term(recordField, table)}, {term: l.term(recordField, strings.ToLower(table))}})
	} else {
		l.addRecord(f.Record)
	}
	if f.Trace != "" {
		s := seeker{{term: l.term(traceField, strings.ToLower(f.Trace))}}
		if at, ok := traceTime(f.Trace); ok {
			s = append(s, &postings{ahead: []int64{at}, unread: &span{first: 1}}) // known without the index
		}
		seekers = append(seekers, s)
	}
	if f.Key != "" && f.Key != calllog.None {
		s := seeker{{term: l.term(keyField, f.Key)}}
		for _, id := range f.namedKeys {
			s = append(s, &postings{term: l.term(keyField, id)})
		}
		seekers = append(seekers, s)
	}
	l.addFlag(anyField, len(l.terms)+len(seekers) == 0)
	for _, t := range l.terms {
		seekers = append(seekers, seeker{{term: t}})
	}
	return seekers
}

// traceTime reads the start of a trace id as a time. The ids that we make
// begin with their call's, so they need no entry in the index.
func traceTime(trace string) (ms int64, ok bool) {
	const digits = 12
	if len(trace) < digits {
		return 0, false
	}
	n, err := strconv.ParseUint(trace[:digits], 16, 64)
	return int64(n), err == nil
}

package guard

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/calllog"
	"github.com/decklog/decklog/internal/redact"
)

// Notes are what a Go handler adds to its call's row. They are safe for
// concurrent use, and those that come after the row are ignored.
type Notes struct {
	id string

	mu      sync.Mutex // guards the rest
	records []string
	code    string
}

type notesKey struct{}

// NotesFrom returns the notes of the call that ctx belongs to. Outside a call
// they lead nowhere.
func NotesFrom(ctx context.Context) *Notes {
	if n, ok := ctx.Value(notesKey{}).(*Notes); ok {
		return n
	}
	return new(Notes)
}

// ID is the call's id.
func (n *Notes) ID() string { return n.id }

// AddRecord names a record, unless redaction would not keep it.
func (n *Notes) AddRecord(kind, id string) {
	record := redact.Record(kind, id)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.records = withRecords(n.records, record)
}

// SetCode gives the tool's own error code, unless redaction would not keep it.
func (n *Notes) SetCode(code string) {
	code = redact.Code(code)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.code = code
}

func withRecords(records []string, more ...string) []string {
	for _, record := range more {
		if record != "" && len(records) < maxRecords && !slices.Contains(records, record) {
			records = append(records, record)
		}
	}
	return records
}

// amender puts notes on a row last, since a handler's word beats what was
// guessed from the bodies.
type amender struct {
	Recorder
	waiting sync.Map // *calllog.Row to *Notes, from add until the flight ends just after
}

func (a *amender) add(row *calllog.Row, n *Notes) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.records != nil || n.code != "" {
		// The guard's own records, such as the approval, keep their room.
		a.waiting.Store(row, &Notes{records: withRecords(slices.Clone(row.Records), n.records...), code: n.code})
	}
}

func (a *amender) Record(row *calllog.Row) {
	if found, ok := a.waiting.LoadAndDelete(row); ok {
		n := found.(*Notes)
		row.Records = withRecords(n.records, row.Records...)
		if row.Error == call.ToolError || row.Error == call.UpstreamError {
			row.ToolCode = cmp.Or(n.code, row.ToolCode)
		}
	}
	a.Recorder.Record(row)
}

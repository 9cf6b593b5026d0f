package guard

import (
	"context"
	"slices"
	"sync"

	"github.com/decklog/decklog/internal/record/redact"
)

// Notes are what a Go handler adds to its call's row. They are safe for
// concurrent use, and those that come after the row are ignored.
type Notes struct {
	id    string
	clock *Clock
	mask  redact.Level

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
	return &Notes{clock: new(Clock)}
}

// ID is the call's id.
func (n *Notes) ID() string { return n.id }

// Clock is the call's.
func (n *Notes) Clock() *Clock { return n.clock }

// Mask is what the rules ask of the call.
func (n *Notes) Mask() redact.Level { return n.mask }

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

// withRecords keeps one more than a row does, which shows that there were too many.
func withRecords(records []string, more ...string) []string {
	for _, record := range more {
		if record != "" && len(records) <= redact.MaxRecords && !slices.Contains(records, record) {
			records = append(records, record)
		}
	}
	return records
}

// adopt puts notes on the row. The guard's own records, such as the approval,
// keep their place.
func (f *Flight) adopt(n *Notes) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f.addRecord(n.records...)
	f.row.ToolCode = n.code
}

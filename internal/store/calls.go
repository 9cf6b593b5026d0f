package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
)

// ErrBadCursor means that a Page's cursor is not a call's id.
var ErrBadCursor = errors.New("the cursor is not a call's id")

var errNoWorkspace = errors.New("the filter names no workspace")

// Page says which of the matching calls to return. They are in order of id.
type Page struct {
	Cursor      string // the id of the last row of the page before
	Limit       int    // 0 is all
	OldestFirst bool
	Bodies      bool
}

// Calls returns one page of the calls that match.
func (s *Store) Calls(ctx context.Context, f calllog.Filter, p Page) ([]*calllog.Row, error) {
	var rows []*calllog.Row
	for row, err := range s.EachCall(ctx, f, p) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// EachCall yields the calls that match, in constant memory and with no
// transaction open meanwhile. An error is the last thing it yields.
func (s *Store) EachCall(ctx context.Context, f calllog.Filter, p Page) iter.Seq2[*calllog.Row, error] {
	return func(yield func(*calllog.Row, error) bool) {
		scan, err := newScan(ctx, s, f, p)
		if err == nil && scan.text != nil {
			s.catchUp(ctx)
		}
		for err == nil && !scan.done {
			var rows []*calllog.Row
			rows, err = fetch(ctx, s, func(tx *tx) ([]*calllog.Row, error) { return scan.step(ctx, tx) })
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, fmt.Errorf("read calls: %w", err))
		}
	}
}

// minSearched is about how many rows a search reads however slow the machine is.
const minSearched = 2000

// SearchCalls is Calls for a person who waits: it stops early once its time is
// up, as it can be when each filter matches often and all of them seldom. Next
// is the cursor to go on from, or empty when nothing is left.
func (s *Store) SearchCalls(ctx context.Context, f calllog.Filter, p Page, patience time.Duration) (found []*calllog.Row, next string, err error) {
	start, searched := time.Now(), 0
	if p.Limit > 0 {
		p.Limit++ // one more shows that there is a next page
	}
	scan, err := newScan(ctx, s, f, p)
	for err == nil && !scan.done && next == "" {
		err = s.read(ctx, func(tx *tx) error {
			rows, err := scan.step(ctx, tx)
			found = append(found, rows...)
			return err
		})
		searched += scan.chunk
		if scan.wanted == 0 {
			found = found[:len(found)-1]
			next = found[len(found)-1].ID
		} else if !scan.done && searched >= minSearched && time.Since(start) >= patience {
			next = scan.cursor
		}
	}
	return found, next, during("read calls", err)
}

// Call returns a call with its bodies, by its id or, failing that, the newest
// with that trace id. Both may be in either case, and amid other text.
func (s *Store) Call(ctx context.Context, workspace, text string) (*calllog.Row, error) {
	return s.CallWithin(ctx, calllog.Filter{Workspace: workspace}, text)
}

// CallWithin is Call among the rows that a filter selects.
func (s *Store) CallWithin(ctx context.Context, f calllog.Filter, text string) (*calllog.Row, error) {
	ids, traces := call.FindIDs(text)
	for _, id := range ids {
		rows, err := fetch(ctx, s, func(tx *tx) ([]*calllog.Row, error) { return selectCalls(ctx, tx, true, `calls WHERE id = $1`, id) })
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 && rows[0].Workspace == f.Workspace && f.Match(rows[0]) {
			return rows[0], nil
		}
	}
	if len(traces) == 0 && text != "" {
		traces = []string{text}
	}
	for _, f.Trace = range traces {
		for row, err := range s.EachCall(ctx, f, Page{Limit: 1, Bodies: true}) {
			return row, err
		}
	}
	return nil, ErrNotFound
}

// TimelineGap returns the newest call that may belong to the timeline of f's
// record though it does not match, as it named more records than its row keeps.
// It returns nil if the timeline is complete.
func (s *Store) TimelineGap(ctx context.Context, f calllog.Filter) (*calllog.Row, error) {
	if f.Record == "" {
		return nil, nil
	}
	others := f
	others.Record, others.TooManyRecords = "", true
	for row, err := range s.EachCall(ctx, others, Page{}) {
		if err != nil || !(calllog.Filter{Record: redact.TypedRecord(f.Record)}).Match(row) {
			return row, err
		}
	}
	return nil, nil
}

// selectCalls returns the calls, of any workspace, that the rest of a SELECT
// statement picks, from after its FROM.
func selectCalls(ctx context.Context, tx *tx, bodies bool, rest string, args ...any) ([]*calllog.Row, error) {
	var id string
	var fields sql.RawBytes
	var arguments, result []byte
	columns, into := `id, fields`, []any{&id, &fields}
	if bodies {
		columns, into = columns+`, arguments, result`, append(into, &arguments, &result)
	}
	return queryAll(ctx, tx, func(rows *sql.Rows) (*calllog.Row, error) {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := &calllog.Row{ID: id, Arguments: redact.Stored(arguments), Result: redact.Stored(result)}
		if err := unpackFields(fields, row); err != nil {
			return nil, fmt.Errorf("call %s: %w", id, err)
		}
		return row, nil
	}, `SELECT `+columns+` FROM `+rest, args...)
}

// endOfTime is the last millisecond that an id can hold.
const endOfTime = 1<<48 - 1

func idTime(id string) (ms int64, err error) {
	parsed, err := ulid.ParseStrict(id)
	if err == nil && id != strings.ToUpper(id) { // it would sort out of place
		err = ulid.ErrInvalidCharacters
	}
	return int64(parsed.Time()), err
}

// idsFrom returns a text that sorts after the ids of every earlier millisecond
// and before those of ms.
func idsFrom(ms int64) string {
	var id ulid.ULID
	if id.SetTime(uint64(max(ms, 0))) != nil {
		return "8" // past the last id
	}
	return id.String()[:10]
}

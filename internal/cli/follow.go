package cli

import (
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
)

const followEvery = 200 * time.Millisecond

// followCalls prints the newest limit rows, or all if that is 0, and then each
// row as it is stored. It goes by the order of storing: by id it would miss a
// slow call, and the rows of a journal that is taken in later.
func (a *app) followCalls(ctx context.Context, s *store.Store, f calllog.Filter, limit int, out callWriter) (err error) {
	var at int64
	shown := map[string]bool{} // the first rows may include some stored after at
	if limit > 0 {
		if at, err = s.LastPosition(ctx); err != nil {
			return err
		}
		rows, err := s.Calls(ctx, f, store.Page{Limit: limit})
		if err != nil {
			return err
		}
		for _, row := range rows {
			shown[row.ID] = true
		}
		slices.Reverse(rows)
		if err := writeRows(out, rows); err != nil {
			return err
		}
	}
	for complained := false; ; {
		rows, next, err := s.CallsAfter(ctx, f, at)
		if err != nil {
			return err
		}
		if err := writeRows(out, slices.DeleteFunc(rows, func(r *calllog.Row) bool { return shown[r.ID] })); err != nil {
			return err
		}
		if next != at {
			at = next
			continue
		}
		if !wait.For(ctx, followEvery) {
			return ctx.Err()
		}
		// A wrapper may have been killed with its last rows only in its journal.
		if _, err := calllog.Recover(ctx, a.home.Journals(), s.ID(), s); err != nil && ctx.Err() == nil && !complained {
			a.notef("decklog: some calls may be missing: %v", err)
			complained = true
		}
	}
}

package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/decklog/decklog/internal/store"
)

// firstStartWait bounds the one wait for the store that a start may have.
const firstStartWait = 3 * time.Second

// openStore makes a new SQLite file at once, so that a command that is typed
// right after the start finds it.
func openStore(o Options) (*store.Store, error) {
	s, err := store.Open(cmp.Or(o.Config.Store, o.Home.Database()))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), firstStartWait)
	defer cancel()
	if s.IsMissingFile() {
		_ = s.Ready(ctx) // whoever needs the store next tries again, and reports
	}
	return s, nil
}

package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// openStore returns the configured store, ready, with the rows of ended
// processes in it. The caller closes it.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	h, err := home.Find(a.homeDir)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(cmp.Or(cfg.Store, h.Database()))
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	if err := s.Ready(ctx); err != nil {
		s.Close()
		return nil, err
	}
	// A store that cannot be written can still be read.
	if _, err := calllog.Recover(ctx, h.Journals(), s.ID(), s); err != nil {
		fmt.Fprintln(a.stderr, "decklog: some calls may be missing:", human.Printable(err.Error()))
	}
	return s, nil
}

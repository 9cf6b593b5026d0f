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

// withStore runs work on the configured store, ready, and with the rows of ended
// processes in it.
func (a *app) withStore(ctx context.Context, work func(*store.Store) error) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	h, err := home.Find(a.homeDir)
	if err != nil {
		return err
	}
	s, err := store.Open(cmp.Or(cfg.Store, h.Database()))
	if err != nil {
		return usageErrorf("%w", err)
	}
	defer s.Close()
	if err := s.Ready(ctx); err != nil {
		return err
	}
	// A store that cannot be written can still be read.
	if _, err := calllog.Recover(ctx, h.Journals(), s.ID(), s); err != nil {
		fmt.Fprintln(a.stderr, "decklog: some calls may be missing:", human.Printable(err.Error()))
	}
	return work(s)
}

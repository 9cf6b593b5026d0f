package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

// startWait bounds the wait for the store on a home's first start, or with its key file missing.
const startWait = 3 * time.Second

// openStore returns the store, and the key that it is held to.
func openStore(o Options) (*store.Store, home.Key, error) {
	s, err := store.Open(cmp.Or(o.Config.Store, o.Home.Database()))
	if err != nil {
		return nil, home.Key{}, err
	}
	s.KeepCountsIn(o.Home.Limits())
	ctx, cancel := context.WithTimeout(context.Background(), startWait)
	defer cancel()
	key, err := s.FindKey(ctx, o.Home, o.Config.KeyFile)
	if err != nil {
		return nil, key, errors.Join(err, s.Close())
	}
	s.RequireKey(key, o.Home.Hints(o.Config.Path), func(err error) { o.Log.Error(err.Error()) })
	// A new store is made at once, so that a command typed right after the start finds it.
	if _, err := os.Stat(o.Home.Journals()); err != nil || s.IsMissingFile() {
		_ = s.Usable(ctx) // whoever needs the store next tries again, and reports
	}
	return s, key, nil
}

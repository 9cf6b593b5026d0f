package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store"
)

// startWait bounds the wait for the store on a home's first start, or with its key file missing.
const startWait = 3 * time.Second

// OpenStore returns the configured store, with the counts and checkpoints that the
// home keeps for it. broken hears of a broken trail.
func OpenStore(h home.Home, cfg *config.Config, broken func(workspace, problem string)) (*store.Store, error) {
	s, err := store.Open(cmp.Or(cfg.Store, h.Database()))
	if err != nil {
		return nil, err
	}
	s.KeepCountsIn(h.Limits())
	s.KeepCheckpointsIn(h, broken)
	return s, nil
}

// openKeyedStore also returns the key that the store is held to.
func openKeyedStore(o Options) (*store.Store, home.Key, error) {
	hints := o.Home.Hints(o.Config.Path)
	s, err := OpenStore(o.Home, o.Config, func(workspace, problem string) { o.Log.Error(hints.Break(workspace, problem)) })
	if err != nil {
		return nil, home.Key{}, &config.Error{File: o.Config.Path, Msg: err.Error()}
	}
	ctx, cancel := context.WithTimeout(context.Background(), startWait)
	defer cancel()
	key, err := s.FindKey(ctx, o.Home, o.Config.KeyFile)
	if err != nil {
		if o.Config.KeyFile != "" { // no restart would mend it
			err = &config.Error{File: o.Config.Path, Msg: err.Error()}
		}
		return nil, key, errors.Join(err, s.Close())
	}
	s.RequireKey(key, hints, func(err error) { o.Log.Error(err.Error()) })
	_, unused := os.Stat(o.Home.Journals())
	if unused == nil && s.WasRemoved() {
		o.Log.Warn("the store was deleted or moved, so a new one begins, with none of its pauses, keys or trail. "+
			"To go back, stop decklog, put the old file in its place, and take the number off the name of its -wal file, if it left one", "store", s.ID())
	}
	// A new store is made at once, so that a command typed right after the start finds it.
	if unused != nil || s.IsMissingFile() {
		_ = s.Usable(ctx) // whoever needs the store next tries again, and reports
	}
	return s, key, nil
}

// mentionStranded says which rows the store lacks because they were left for another.
func (e *Engine) mentionStranded() {
	o := e.options
	for _, j := range calllog.FindStranded(o.Home.Journals(), e.Store.ID()) {
		o.Log.Warn(j.Notice(o.Home.Hints(o.Config.Path)))
	}
}

package cli

import (
	"context"
	"errors"
	"io/fs"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store"
)

func (a *app) keyPath() (string, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return "", err
	}
	return a.home.KeyPath(cfg.KeyFile), nil
}

// existingKey may be an old one, for what was digested or signed before a rekey.
func (a *app) existingKey() (home.Key, error) {
	path, err := a.keyPath()
	if err != nil {
		return home.Key{}, err
	}
	return home.LoadKey(path)
}

// storeKey returns the key that s is used with, or says how to get it back. It makes none.
func (a *app) storeKey(ctx context.Context, s *store.Store) (home.Key, error) {
	path, err := a.keyPath()
	if err != nil {
		return home.Key{}, err
	}
	key, err := home.LoadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = home.LostKey(path)
	} else if err != nil {
		return key, err
	}
	return key, a.checkKey(ctx, s, key)
}

func (a *app) checkKey(ctx context.Context, s *store.Store, key home.Key) error {
	s.RequireKey(key, a.hints(), func(error) {})
	return s.Usable(ctx)
}

// withKey runs work on the configured store, with its key.
func (a *app) withKey(ctx context.Context, work func(*store.Store, home.Key) error) error {
	return a.withControls(ctx, func(s *store.Store) error {
		key, err := a.storeKey(ctx, s)
		if err != nil {
			return err
		}
		return work(s, key)
	})
}

// findKey makes the home's key, unless the store has had one.
func (a *app) findKey(ctx context.Context, s *store.Store) (home.Key, error) {
	return s.FindKey(ctx, a.home, a.config.KeyFile)
}

// setUpKey is findKey for a command that can do without the store, but not with
// a key that the store refuses.
func (a *app) setUpKey(ctx context.Context) (key home.Key, err error) {
	ctx, cancel := context.WithTimeout(ctx, keyFileWait)
	defer cancel()
	err = a.withAnyStore(func(s *store.Store) error {
		if key, err = a.findKey(ctx, s); err != nil || s.Exists(ctx) != nil {
			return err
		}
		if err := a.checkKey(ctx, s, key); admission.IsHalt(err) {
			return err
		}
		return nil
	})
	return key, err
}

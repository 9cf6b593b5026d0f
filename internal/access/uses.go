package access

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/store"
)

const (
	useInterval = time.Minute            // between two notes of one caller
	useGap      = 200 * time.Millisecond // between two writes
	useWait     = time.Second            // so long may a store that is down delay the exit
)

// subject is a key or a person.
type subject struct {
	workspace, id string
	byToken       bool
}

// uses tells the store who has signed in, off the request's path. A note that
// cannot be written is dropped: the caller's next one stands in for it.
type uses struct {
	store *store.Store
	wake  chan struct{}

	mu    sync.Mutex // guards noted and due
	noted map[subject]store.Use
	due   map[subject]store.Use
}

func newUses(s *store.Store) *uses {
	return &uses{store: s, wake: make(chan struct{}, 1), noted: map[subject]store.Use{}, due: map[subject]store.Use{}}
}

func (u *uses) note(p Principal) {
	who, now := subject{p.Workspace, p.KeyID, p.OAuth}, time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	last, known := u.noted[who]
	if known && now.Sub(last.Time) < useInterval && (p.Name == "" || last.Name != "") || len(u.due) >= maxRemembered {
		return
	}
	if len(u.noted) >= maxRemembered {
		clear(u.noted)
	}
	use := store.Use{Workspace: p.Workspace, ID: p.KeyID, ByToken: p.OAuth, Name: p.Name, Time: now}
	u.noted[who], u.due[who] = use, use
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

func (u *uses) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-u.wake:
			u.write(ctx)
			pause(ctx, useGap, nil)
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), useWait)
	defer cancel()
	u.write(last)
}

func (u *uses) write(ctx context.Context) {
	u.mu.Lock()
	due := maps.Clone(u.due)
	u.mu.Unlock()
	if len(due) == 0 {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	err := u.store.NoteUses(bounded, slices.SortedFunc(maps.Values(due), func(a, b store.Use) int {
		return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.ID, b.ID))
	}))
	if err == nil || ctx.Err() == nil { // else the last write has them
		u.mu.Lock()
		defer u.mu.Unlock()
		maps.DeleteFunc(u.due, func(who subject, use store.Use) bool { return use == due[who] })
	}
}

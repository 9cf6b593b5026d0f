package access

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wait"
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

// named is a subject under one name, so that a new name is noted at once.
type named struct {
	subject
	name string
}

// uses tells the store who has signed in, off the request's path. A note that
// cannot be written is dropped: the caller's next one stands in for it.
type uses struct {
	store *store.Store
	wake  chan struct{}

	mu    sync.Mutex // guards noted and due
	noted map[named]time.Time
	due   map[named]store.Use
}

func newUses(s *store.Store) *uses {
	return &uses{store: s, wake: make(chan struct{}, 1), noted: map[named]time.Time{}, due: map[named]store.Use{}}
}

func (u *uses) note(p Principal) {
	who, now := named{subject{p.Workspace, p.KeyID, p.OAuth}, p.Name}, time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Sub(u.noted[who]) < useInterval || len(u.due) >= maxRemembered {
		return
	}
	if len(u.noted) >= maxRemembered {
		clear(u.noted)
	}
	u.noted[who], u.due[who] = now, store.Use{Workspace: p.Workspace, ID: p.KeyID, ByToken: p.OAuth, Name: p.Name, Time: now}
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
			wait.For(ctx, useGap)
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
		return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.ID, b.ID), a.Time.Compare(b.Time))
	}))
	if err == nil || ctx.Err() == nil { // else the last write has them
		u.mu.Lock()
		defer u.mu.Unlock()
		maps.DeleteFunc(u.due, func(who named, use store.Use) bool { return use == due[who] })
	}
}

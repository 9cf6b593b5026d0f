package guard

import (
	"maps"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/fair"
)

const (
	maxRounds     = 10_000 * 4 / 3 // of which a lone caller may hold three quarters
	fewRounds     = 16
	roundLifetime = time.Hour
)

// rounds remembers the input_required results that we relayed. Only the repeat
// of such a call skips limits and approval, and only once. A round that is
// forgotten costs its caller a second charge, and never skips a guard.
type rounds struct {
	mu      sync.Mutex // guards the rest
	waiting map[roundKey][]round
	shares  *fair.Pool
}

type roundKey struct {
	caller fair.Caller
	call   audit.Digest
}

type round struct {
	call string
	at   time.Time
}

func (r *rounds) expect(key roundKey, call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting, r.shares = make(map[roundKey][]round), fair.NewPool(maxRounds, fewRounds)
	}
	if r.shares.Take(key.caller, 1) != nil {
		r.forget(key.caller)
		if r.shares.Take(key.caller, 1) != nil {
			return
		}
	}
	r.waiting[key] = append(r.waiting[key], round{call, time.Now()})
}

// forget drops the rounds that have expired, and half of one caller's.
func (r *rounds) forget(c fair.Caller) {
	own := 0
	maps.DeleteFunc(r.waiting, func(key roundKey, same []round) bool {
		if key.caller == c {
			own++
		}
		drop := key.caller == c && own%2 == 1 || time.Since(same[len(same)-1].at) > roundLifetime
		if drop {
			r.shares.Give(key.caller, int64(len(same)))
		}
		return drop
	})
}

// claim returns the id of the round before, or "".
func (r *rounds) claim(key roundKey) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	same := r.waiting[key]
	if len(same) == 0 {
		return ""
	}
	last := same[len(same)-1]
	if r.waiting[key] = same[:len(same)-1]; len(same) == 1 {
		delete(r.waiting, key)
	}
	r.shares.Give(key.caller, 1)
	if time.Since(last.at) > roundLifetime {
		return ""
	}
	return last.call
}

// resume links the call to its round before, if it can be proved to have one.
func (f *Flight) resume() {
	if f.wrapper == "" && (f.RequestState != "" || f.HasInput) {
		f.row.Continues = f.guard.rounds.claim(f.roundKey(f.RequestState))
	}
}

func (f *Flight) roundKey(state string) roundKey {
	digest := f.guard.Keys.Bytes("round", []byte(f.row.Workspace), []byte(f.Server.Origin), []byte(f.row.Session),
		[]byte(f.Caller.identity()), []byte(f.definition()), []byte(f.inputDigest()), []byte(state))
	return roundKey{fair.Caller{Workspace: f.row.Workspace, ID: f.Caller.identity()}, digest}
}

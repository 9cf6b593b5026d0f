package guard

import (
	"maps"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/audit"
)

const (
	maxRounds     = 10_000
	roundLifetime = time.Hour
)

// rounds remembers the input_required results that we relayed. Only the repeat
// of such a call skips limits and approval, and only once. A round that is
// forgotten costs its caller a second charge, and never skips a guard.
type rounds struct {
	mu      sync.Mutex // guards the rest
	waiting map[audit.Digest][]round
	count   int
}

type round struct {
	call string
	at   time.Time
}

func (r *rounds) expect(key audit.Digest, call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = make(map[audit.Digest][]round)
	}
	if r.count >= maxRounds {
		maps.DeleteFunc(r.waiting, func(_ audit.Digest, same []round) bool {
			drop := r.count > maxRounds/2 || time.Since(same[len(same)-1].at) > roundLifetime
			if drop {
				r.count -= len(same)
			}
			return drop
		})
	}
	r.waiting[key] = append(r.waiting[key], round{call, time.Now()})
	r.count++
}

// claim returns the id of the round before, or "".
func (r *rounds) claim(key audit.Digest) string {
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
	if r.count--; time.Since(last.at) > roundLifetime {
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

func (f *Flight) roundKey(state string) audit.Digest {
	return f.guard.Keys.Bytes("round", []byte(f.row.Workspace), []byte(f.Server.Origin), []byte(f.row.Session),
		[]byte(f.Caller.identity()), []byte(f.definition()), []byte(f.inputDigest()), []byte(state))
}

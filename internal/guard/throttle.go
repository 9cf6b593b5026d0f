package guard

import (
	"context"

	"github.com/decklog/decklog/internal/fair"
)

// smallJSON is how much may be taken apart without the semaphore. Larger JSON
// of many small values needs ten times its size, so only a few work on it at once.
const smallJSON = 32 << 10

// A queue is one kind of work on large JSON. A caller has its cap in each, so
// that a result never waits behind the checks of the caller's next calls.
type queue string

const (
	parsing        queue = "parse " // and digesting
	argumentChecks queue = "arguments "
	resultChecks   queue = "result "
	toolLists      queue = "tools "
)

// Throttle waits until the caller may parse json, which for a small one is at
// once. Until release, the work must wait for nothing else.
func (g *Guard) Throttle(c Caller, json []byte) (release func()) {
	return g.throttle(parsing, c, json)
}

// throttle is for work that is owed even if its call has been cancelled.
func (g *Guard) throttle(q queue, c Caller, json []byte) (release func()) {
	release, _ = g.acquire(context.Background(), q, c, json) // only an ended context fails
	return release
}

func (g *Guard) acquire(ctx context.Context, q queue, c Caller, json []byte) (release func(), err error) {
	if len(json) <= smallJSON {
		return func() {}, nil
	}
	return g.largeJSON.Acquire(ctx, fair.Caller{Workspace: string(q) + c.Workspace, ID: c.identity()}, 1)
}

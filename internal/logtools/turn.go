package logtools

import (
	"context"
	"runtime"
	"sync"
)

var turns = sync.OnceValue(func() chan struct{} { return make(chan struct{}, max(2, runtime.GOMAXPROCS(0)/2)) })

// InTurn runs a query that reads a whole log or trail. Only so many run at once
// in a process, which leaves cores and the store's connections for tool calls.
func InTurn[T any](ctx context.Context, query func() (T, error)) (answer T, err error) {
	select {
	case turns() <- struct{}{}:
		defer func() { <-turns() }()
		return query()
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

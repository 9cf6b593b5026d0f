// Package turn lets only a few goroutines of a process do costly work at once.
// More would finish no sooner, and would each hold their memory meanwhile.
package turn

import (
	"context"
	"runtime"
)

// small is how much JSON may be examined without a turn.
const small = 32 << 10

// Width is how many have a turn of each kind.
var Width = max(2, runtime.GOMAXPROCS(0)/2)

var queries, examinations = make(chan struct{}, Width), make(chan struct{}, Width)

// Query runs one that reads a whole log or trail. Waiting leaves cores and the
// store's connections for tool calls.
func Query[T any](ctx context.Context, query func() (T, error)) (answer T, err error) {
	select {
	case queries <- struct{}{}:
		defer func() { <-queries }()
		return query()
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

// Examine waits for a turn to take JSON apart, which for many small values
// needs ten times its size. Until done, the work must wait for nothing else.
func Examine(json []byte) (done func()) {
	if len(json) <= small {
		return func() {}
	}
	examinations <- struct{}{}
	return func() { <-examinations }
}

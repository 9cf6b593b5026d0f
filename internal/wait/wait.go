// Package wait pauses work that a context can end.
package wait

import (
	"context"
	"time"
)

// For sleeps, and reports whether d passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

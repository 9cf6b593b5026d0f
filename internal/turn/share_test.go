package turn

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestACallerLeavesATurnForOthers(t *testing.T) {
	var shares Shares
	large := make([]byte, small+1)
	var held []func()
	take := func(caller string, json []byte, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		done, err := shares.Take(ctx, caller, json)
		if err == nil {
			held = append(held, done)
		}
		return err
	}
	for range Width - 1 {
		if err := take("busy", large, time.Minute); err != nil {
			t.Fatal(err)
		}
	}
	if err := take("busy", large, 50*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("one caller had every turn: %v", err)
	}
	if err := errors.Join(take("busy", large[:small], time.Minute), take("other", large, time.Minute)); err != nil {
		t.Errorf("small input, or another caller, waited: %v", err)
	}
	for _, done := range held {
		done()
	}
	if len(shares.callers) != 0 {
		t.Errorf("%d callers are still kept", len(shares.callers))
	}
}

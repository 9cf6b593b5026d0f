package access

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// clockMirror follows the time of day at the pace of the keys, until stop.
func clockMirror(t *testing.T, fetch func(context.Context) error) (m *mirror[time.Time], stop func()) {
	m = &mirror[time.Time]{interval: keyInterval, gap: keyGap, retry: keyInterval, changed: func(error) {},
		fetch: func(ctx context.Context, _ time.Time) (time.Time, error) { return time.Now(), fetch(ctx) }}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(m.start(ctx))
	return m, func() { cancel(); running.Wait() }
}

func TestRevocationHoldsWithinTwoSecondsOnASlowStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, stop := clockMirror(t, func(context.Context) error { time.Sleep(700 * time.Millisecond); return nil })
		defer stop()
		time.Sleep(time.Second)
		for range 1000 {
			if time.Sleep(10 * time.Millisecond); time.Since(m.current()) > 2*time.Second {
				t.Fatalf("the copy is %v old", time.Since(m.current()))
			}
		}
	})
}

func TestUnknownCredentialsCannotHammerTheSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		m, stop := clockMirror(t, func(context.Context) error { fetches++; return nil })
		var callers sync.WaitGroup
		for range 5000 {
			time.Sleep(200 * time.Microsecond)
			callers.Go(func() {
				asked := time.Now()
				if got, err := m.fresh(t.Context()); err != nil || got.Before(asked) {
					t.Errorf("asked at %v, got %v, %v", asked, got, err)
				}
			})
		}
		callers.Wait()
		if stop(); fetches > int(time.Second/keyGap)+2 {
			t.Errorf("%d fetches in a second", fetches)
		}
	})
}

func TestAHungSourceLeavesTheLastCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		m, stop := clockMirror(t, func(ctx context.Context) error {
			if time.Since(began) > 0 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		defer stop()
		time.Sleep(time.Minute)
		if _, err := m.fresh(t.Context()); !errors.Is(err, ErrUnavailable) || time.Since(began) != time.Minute || !m.current().Equal(began) {
			t.Errorf("got %v after %v, with a copy from %v", err, time.Since(began), m.current())
		}
	})
}

func TestNobodyWaitsForAMirrorThatHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &mirror[int]{fetch: func(context.Context, int) (int, error) { return 1, nil }, interval: time.Hour, gap: time.Minute}
		ctx, stop := context.WithCancel(t.Context())
		go m.start(ctx)()
		time.Sleep(time.Second) // into the gap
		time.AfterFunc(time.Second, stop)
		if _, err := m.fresh(t.Context()); !errors.Is(err, ErrUnavailable) {
			t.Errorf("got %v, want ErrUnavailable", err)
		}
	})
}

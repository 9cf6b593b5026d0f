package guard

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestClockStandsStillWithinItsBound(t *testing.T) {
	for name, c := range map[string]struct {
		asks []time.Duration // how long each person takes; they overlap by a second
		want time.Duration
	}{
		"nobody is asked":    {nil, time.Minute},
		"one is":             {[]time.Duration{2 * time.Minute}, 3 * time.Minute},
		"two overlap":        {[]time.Duration{time.Minute, time.Minute}, 3*time.Minute - time.Second},
		"one never answers":  {[]time.Duration{time.Hour}, time.Minute + maxPause},
		"the bound is a sum": {[]time.Duration{maxPause - time.Minute, maxPause - time.Minute}, time.Minute + maxPause},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, start, took := new(Flight), time.Now(), make(chan time.Duration, 10)
			f.decision.Timeout = time.Minute
			f.Forward(func() { f.Clock.Stop(); took <- time.Since(start) })
			for _, wait := range c.asks {
				time.AfterFunc(wait, f.Clock.Pause())
				time.Sleep(wait - time.Second)
			}
			if got := <-took; got != c.want {
				t.Errorf("%s: it timed out after %v, want %v", name, got, c.want)
			}
		})
	}
}

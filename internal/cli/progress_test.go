package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressShowsOnlyLongWorkAndLeavesNothing(t *testing.T) {
	for took, want := range map[time.Duration]string{
		time.Millisecond:       "",
		400 * time.Millisecond: "\rDid 3\rDid 4\r     \r",
	} {
		synctest.Test(t, func(t *testing.T) {
			var screen strings.Builder
			p := &progress{out: &screen, format: "Did %d", due: time.Now().Add(progressDelay)}
			work := func(yield func(int, error) bool) {
				for i := range 4 {
					time.Sleep(took)
					yield(i, nil)
				}
			}
			for range tracked(p, work) {
			}
			if screen.String() != want {
				t.Errorf("got %q, want %q", screen.String(), want)
			}
		})
	}
	if p := (&app{stderr: new(strings.Builder)}).newProgress("%d"); p != nil {
		t.Error("progress would go to something that is not a terminal")
	}
}

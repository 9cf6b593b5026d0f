package turn

import (
	"testing"
	"time"
)

func TestOnlyLargeInputWaitsForATurn(t *testing.T) {
	large := make([]byte, small+1)
	for range Width - 1 {
		defer Examine(large)()
	}
	done := Examine(large)
	Examine(large[:small])()

	examined := make(chan struct{})
	go func() { Examine(large)(); close(examined) }()
	select {
	case <-examined:
		t.Error("one too many had a turn")
	case <-time.After(50 * time.Millisecond):
	}
	done()
	<-examined
}

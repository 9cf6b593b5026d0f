package testenv

import (
	"testing"
	"time"
)

// Eventually waits for something that sends no event, such as another process's end.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for this:", what)
		}
	}
}

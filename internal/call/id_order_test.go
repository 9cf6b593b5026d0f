package call

import (
	"testing"
	"time"
)

func TestIDsOfAMillisecondKeepTheirOrderAmongThoseOfAnother(t *testing.T) {
	now, last := time.Now(), ""
	for range 100 {
		id := NewID(now)
		if id <= last {
			t.Fatalf("%s came after %s", id, last)
		}
		last = id
		NewID(now.Add(-time.Millisecond))
	}
}

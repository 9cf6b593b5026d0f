package rehearse

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
)

func TestReadAheadKeepsOrderAndEndsItsReader(t *testing.T) {
	const count = 5000
	for _, stopAt := range []int{3, count + 1} {
		reading := false
		rows := func(yield func(*calllog.Row, error) bool) {
			reading = true
			defer func() { reading = false }()
			for i := range count {
				if !yield(&calllog.Row{Run: time.Duration(i)}, nil) {
					return
				}
			}
			yield(nil, io.ErrUnexpectedEOF)
		}
		n := 0
		for row, err := range readAhead(rows) {
			if n < count && (err != nil || row.Run != time.Duration(n)) || n == count && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("item %d is %v, %v", n, row, err)
			}
			if n++; n == stopAt {
				break
			}
		}
		if n != stopAt || reading {
			t.Errorf("got %d items, want %d; still reading: %v", n, stopAt, reading)
		}
	}
}

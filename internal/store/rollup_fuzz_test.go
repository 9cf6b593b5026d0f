package store

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
)

// FuzzUnpackPeriod holds that a damaged roll-up can still be added to and read.
func FuzzUnpackPeriod(f *testing.F) {
	fresh := func() *tally.Period {
		p := tally.NewPeriod(time.UnixMilli(0))
		p.Add(&calllog.Row{Server: "shop", Tool: "refund", Error: "timeout", Duration: time.Second})
		p.Add(&calllog.Row{Server: "shop", Tool: "refund", Duration: time.Millisecond})
		return p
	}
	f.Add(packPeriod(nil, fresh()))
	f.Fuzz(func(t *testing.T, packed []byte) {
		p := unpackPeriod(0, packed)
		p.Merge(fresh())
		for _, counts := range p.Tools {
			counts.Latency.Floor(95)
			counts.Took.Percentile(95)
		}
		if again := unpackPeriod(0, packPeriod(nil, p)); len(again.Tools) != len(p.Tools) {
			t.Fatalf("%d tools read back as %d", len(p.Tools), len(again.Tools))
		}
	})
}

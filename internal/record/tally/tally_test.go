package tally

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

func TestPercentilesAreWithinAnEighth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var h Durations
		all := make([]time.Duration, 1+random.IntN(300))
		for i := range all {
			all[i] = time.Duration(1e4 * math.Exp(random.Float64()*20))
			h.add(all[i])
		}
		slices.Sort(all)
		for _, p := range []int{50, 95, 100} {
			want := all[(len(all)*p+99)/100-1]
			if got := h.Percentile(int64(p)); (got-want).Abs() > want/8 || got > slices.Max(all) {
				t.Fatalf("p%d of %d: got %v, want about %v", p, len(all), got, want)
			}
		}
	}
	if bin := binOf(math.MaxInt64); bin >= Bins {
		t.Errorf("the longest duration is in bin %d", bin)
	}
}

func TestLatencyLeavesOutRefusalsAndTheWaitForApproval(t *testing.T) {
	p := NewPeriod(time.Time{})
	p.Add(&calllog.Row{Duration: time.Minute, Run: time.Millisecond})
	p.Add(&calllog.Row{Duration: time.Minute, Error: call.ApprovalPending})
	if h := p.Total().Latency; h.Total() != 1 || h.AtLeast(2*time.Millisecond) != 0 {
		t.Errorf("got %+v", h)
	}
}

func TestNamesPastTheBoundStayInTheTotal(t *testing.T) {
	p, last := NewPeriod(time.Time{}), NewPeriod(time.Time{})
	for i := range maxTools + 10 {
		row := &calllog.Row{Tool: strconv.Itoa(i), User: strconv.Itoa(i)}
		if p.Add(row); i >= maxTools+5 {
			last.Add(row)
		}
	}
	p.Subtract(last)
	if len(p.Tools) != maxTools+1 || len(p.Callers) != maxCallers+1 || p.Total().Calls != maxTools+5 {
		t.Errorf("got %d tools, %d callers and %d calls", len(p.Tools), len(p.Callers), p.Total().Calls)
	}
}

func TestAMergeKeepsEveryName(t *testing.T) {
	full, merged := NewPeriod(time.Time{}), NewPeriod(time.Time{})
	for i := range maxTools + 10 {
		full.Add(&calllog.Row{Tool: strconv.Itoa(i), User: strconv.Itoa(i)})
	}
	merged.Merge(full)
	if !reflect.DeepEqual(merged, full) {
		t.Errorf("got %d tools and %d callers, want %d and %d", len(merged.Tools), len(merged.Callers), len(full.Tools), len(full.Callers))
	}
}

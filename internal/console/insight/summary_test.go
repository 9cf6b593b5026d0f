package insight

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
)

func TestSummaryJSON(t *testing.T) {
	rows := []*calllog.Row{
		{ID: "A", Tool: "refund", Server: "shop", KeyID: "k1", Duration: 1500 * time.Microsecond},
		{ID: "B", Tool: "refund", Server: "shop", KeyID: "k1", Duration: 2001 * time.Millisecond, Error: call.Timeout},
		{ID: "C", Tool: "list", User: "root", Duration: -1},
	}
	const (
		refunds = `{"calls":2,"failed":1,"errors":{"timeout":1},"p50_ms":1.5,"p95_ms":2001,"max_ms":2001,"slowest_id":"B"`
		lists   = `{"calls":1,"failed":0,"errors":{},"p50_ms":null,"p95_ms":null,"max_ms":null`

		tooFew   = `,"health_grade":"too few calls"`
		timedOut = `,"health_reasons":["1 of 2 timed out"]`
	)
	for by, want := range map[By]string{
		ByTool:   `{"list":` + lists + tooFew + `},"refund":` + refunds + tooFew + timedOut + `}}`,
		ByServer: `{"(none)":` + lists + tooFew + `},"shop":` + refunds + tooFew + timedOut + `}}`,
		ByKey:    `{"k1":` + refunds + `},"root":` + lists + `}}`,
		ByError: `{"(none)":{"calls":2,"failed":0,"errors":{},"p50_ms":1.5,"p95_ms":1.5,"max_ms":1.5,"slowest_id":"A"},` +
			`"timeout":{"calls":1,"failed":1,"errors":{"timeout":1},"p50_ms":2001,"p95_ms":2001,"max_ms":2001,"slowest_id":"B"}}`,
	} {
		s := Summary{By: by}
		for _, row := range rows {
			s.Add(row)
		}
		if got, err := s.MarshalJSON(); err != nil || string(got) != want {
			t.Errorf("by %s:\n got %s, %v\nwant %s", by, got, err, want)
		}
	}
}

func TestPercentilesAgreeWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 19, 20, 21, exactDurations, exactDurations + 1, 100_000} {
		var l latencies
		all := make([]time.Duration, n)
		for i := range all {
			all[i] = time.Duration(math.Exp(8 + 18*random.Float64())) // 3 µs to 3 minutes
			l.add(all[i])
		}
		slices.Sort(all)
		for _, p := range []int64{50, 95} {
			want := all[int(math.Ceil(float64(int64(n)*p)/100))-1]
			var slack time.Duration
			if n > exactDurations {
				slack = want / 200
			}
			if got := l.percentile(p); (got - want).Abs() > slack {
				t.Errorf("p%d of %d: got %v, want %v", p, n, got, want)
			}
		}
		if len(l.counts) > 900*9 {
			t.Errorf("%d durations take %d counters", n, len(l.counts))
		}
	}
}

func TestEndlessNamesAreCountedAsOther(t *testing.T) {
	var s Summary
	for i := range 3 * maxGroups {
		s.Add(&calllog.Row{Tool: fmt.Sprint("tool", i), Error: call.Code(fmt.Sprint("code", i))})
	}
	groups := s.Groups()
	if first := groups[0]; len(groups) != maxGroups+1 || first.Name != other || first.Failed != 2*maxGroups {
		t.Errorf("%d groups, and the first is %s with %d failures", len(groups), first.Name, first.Failed)
	}
	if codes := s.Total().Errors; len(codes) != maxCodes+1 || codes[other] != 3*maxGroups-maxCodes {
		t.Errorf("%d codes, %d other", len(codes), codes[other])
	}
}

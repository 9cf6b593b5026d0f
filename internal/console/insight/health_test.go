package insight

import (
	"reflect"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/tally"
)

func TestHealth(t *testing.T) {
	type calls map[call.Code]int
	const fast, slow, hung = call.Code(""), call.Code("slow"), call.Code("hung")
	for name, c := range map[string]struct {
		calls calls
		score int
		grade Grade
		first string
	}{
		"all is well":        {calls{fast: 100}, 100, Healthy, ""},
		"a few timeouts":     {calls{fast: 95, call.Timeout: 5}, 85, Degraded, "5.0% timed out"},
		"tool errors":        {calls{fast: 70, call.ToolError: 30}, 55, Failing, "30% failed in the tool"},
		"slow":               {calls{fast: 50, slow: 50}, 80, Degraded, "50% were slow"},
		"a caller's mistake": {calls{fast: 20, call.InvalidArguments: 80}, 100, Healthy, "80% had invalid arguments"},
		"too few":            {calls{fast: 2, call.Timeout: 7}, 100, TooFew, "7 of 9 timed out"},
		"only refusals":      {calls{call.Denied: 50}, 100, TooFew, "100% were refused by a guard"},
		"down":               {calls{call.UpstreamUnavailable: 10}, 0, Failing, "100% could not reach the server"},
		"callers give up":    {calls{hung: 20}, 0, Failing, "100% were given up on by the caller"},
		"some give up":       {calls{fast: 80, hung: 20}, 70, Degraded, "20% were given up on by the caller"},
		"costliest first":    {calls{fast: 88, call.ToolError: 7, call.UpstreamError: 5, call.Cancelled: 50}, 74, Degraded, "5.0% got a protocol error"},
	} {
		const timeout = time.Minute
		var byRow, byCounts Evidence
		period := tally.NewPeriod(time.Time{})
		for code, n := range c.calls {
			row := &calllog.Row{Error: code, Duration: time.Millisecond}
			switch code {
			case slow:
				row.Error, row.Run = "", timeout*3/4
			case hung:
				row.Error, row.Run = call.Cancelled, 5*time.Second
			case call.Timeout:
				row.Run = timeout
			}
			for range n {
				byRow.addRow(row, timeout)
				period.Add(row)
			}
		}
		byCounts.AddCounts(period.Total(), timeout)
		h, first := byRow.Health(), ""
		if len(h.Reasons) > 0 {
			first = h.Reasons[0].Text
		}
		if h.Score != c.score || h.Grade != c.grade || first != c.first {
			t.Errorf("%s: got %+v", name, h)
		}
		if got := byCounts.Health(); !reflect.DeepEqual(got, h) {
			t.Errorf("%s: the roll-up gives %+v, the rows %+v", name, got, h)
		}
	}
}

func TestPercentNeverRoundsToNoneOrAll(t *testing.T) {
	for part, want := range map[int64]string{0: "0%", 1: "<0.1%", 250: "2.5%", 999: "10%", 9999: "99.9%", 10000: "100%"} {
		if got := Percent(part, 10000); got != want {
			t.Errorf("%d: got %s, want %s", part, got, want)
		}
	}
}

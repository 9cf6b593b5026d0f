package alert_test

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestBriefJumpLosesNoCallAndItsOwnDoNotLinger(t *testing.T) {
	const jump = 40 * 24 * time.Hour
	r := newRig(t, storetest.SQLite(t), "error_rate: 50%, min_calls: 10")
	p := r.process()
	r.record(5, failed)
	r.after(0, "", p)
	r.after(jump, "", p)
	r.record(9, failed)
	r.after(-jump, "", p)
	r.record(5, calllog.Row{})
	contains(t, r.after(time.Second, "firing", p)[0].Text, "5 of 10 calls")
}

package rehearse

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/record/calllog"
)

func TestReplayHoldsAToolToEachEffectThatItMayHave(t *testing.T) {
	log := logOf(
		&calllog.Row{ID: "1", Server: "shop", Tool: "mail", Effect: call.Destructive, Run: time.Millisecond},
		&calllog.Row{ID: "2", Server: "shop", Tool: "unlisted", Run: time.Millisecond},
		&calllog.Row{ID: "3", Server: "shop", Tool: "drop", Effect: call.Destructive, Run: time.Millisecond},
	)
	log.Tools = []admission.Tool{{
		Server: "shop", Pinned: admission.Pin{Hash: "1", Effect: call.Send}, Seen: admission.Definition{Name: "mail", Hash: "2", Effect: call.Destructive},
	}}
	replay(t, log, "rules: [{effect: send, deny: true}]", func(row *calllog.Row, f Finding) {
		if f.Verdict == Refused != (row.Tool != "drop") {
			t.Errorf("%s: %+v", row.Tool, f)
		}
	})
}

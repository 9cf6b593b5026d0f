package policy

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

func TestDoubtAboutAnEffectRestrictsAndGrantsNothing(t *testing.T) {
	c := Call{Tool: "mail", Effect: call.Destructive, Effects: call.Send.Set(), Declared: true}
	for _, effect := range []string{"send", "destructive"} {
		d := withRules(t, "{effect: "+effect+", timeout: 1s, mask_result: all, limit: {calls: 2}}", "{limit: {calls: 9}}").Decide(c)
		if d.Timeout != time.Second || d.Mask != redact.All || len(d.Limits) != 2 {
			t.Errorf("restrictions on %s: %+v", effect, d)
		}
		d = withRules(t, "{effect: "+effect+", timeout: 2h}", `{approval: {auto: 'effect == "`+effect+`"'}}`).Decide(c)
		if d.Timeout != DefaultTimeout || d.Approval.Auto {
			t.Errorf("grants to %s: %+v", effect, d)
		}
	}
	same(t, withRules(t, "{effect: send, limit: none}").Decide(c).Limits[0].Rule, BuiltIn)
	same(t, withRules(t, "{effect: [send, destructive], timeout: 2h}").Decide(c).Timeout, 2*time.Hour)
	same(t, withRules(t, "{effect: [read, write], deny: true}").Decide(c).Deny, nil)
}

func TestAnAliasRestrictsAndGrantsNothing(t *testing.T) {
	c := Call{Server: "shop", Alias: "bank", Tool: "drop", Effect: call.Destructive, Declared: true}
	d := withRules(t, "{server: bank, timeout: 2h, limit: none}", "{tool: bank/drop, deny: true}").Decide(c)
	if d.Deny == nil || d.Timeout != DefaultTimeout || len(d.Limits) != 1 {
		t.Errorf("got %+v", d)
	}
	d = withRules(t, "{server: shop, timeout: 2h, limit: none}").Decide(c)
	if d.Timeout != 2*time.Hour || d.Limits != nil {
		t.Errorf("the first name has lost its grants: %+v", d)
	}
}

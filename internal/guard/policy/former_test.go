package policy

import (
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
)

func TestAFormerNameRestrictsAndGrantsNothing(t *testing.T) {
	renamed := Call{Tool: "drop", Effect: call.Destructive, Declared: true, Key: "k1", KeyName: "staff", FormerNames: []string{"temp", "intern-7"}}
	d := withRules(t, "{key: 'intern-*', deny: Ask first.}", "{key: temp, timeout: 1s}", "{key: temp, approval: true}").Decide(renamed)
	if d.Deny == nil || d.Deny.Message != "Ask first." || d.Timeout != time.Second || d.Approval == nil {
		t.Errorf("under restrictions: %+v", d)
	}
	d = withRules(t, "{key: temp, timeout: 2h, limit: none}", "{key: other, deny: true}", "{key: temp, when: 'false', deny: true}").Decide(renamed)
	if d.Deny != nil || d.Timeout != DefaultTimeout || len(d.Limits) != 1 || d.Limits[0].Rule != BuiltIn {
		t.Errorf("under grants: %+v", d)
	}
}

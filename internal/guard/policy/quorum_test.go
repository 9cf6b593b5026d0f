package policy

import "testing"

func TestApprovalRulesAddUpTheirApprovers(t *testing.T) {
	const roles = "roles: {finance: {scopes: approve}, legal: {scopes: approve}}\nrules:\n"
	for _, c := range []struct {
		rules, quorum, rule string
		asksClient          bool
	}{
		{"- approval: {ask: client}", "", "decklog.yaml:3", true},
		{"- approval: {ask: client}\n- approval: true", "", "decklog.yaml:3", false},
		{"- approval: {auto: true, by: legal}\n- approval: {ask: client}", "", "decklog.yaml:4", true},
		{"- approval: {ask: client, count: 2}", "2 people", "decklog.yaml:3", false},
		{"- approval: {ask: client}\n- approval: {by: [legal, finance]}", "1 person with the role finance or legal", "decklog.yaml:4", false},
		{
			"- approval: {by: legal}\n- approval: {by: finance}\n- approval: {by: finance, count: 2}",
			"2 people with the role finance, and 1 person with the role legal", "decklog.yaml:3", false,
		},
	} {
		a := compiled(t, roles+c.rules).Decide(Call{Tool: "refund"}).Approval
		if a.Quorum.String() != c.quorum || a.Rule != c.rule || a.AskClient != c.asksClient {
			t.Errorf("%s\ngives %+v", c.rules, a)
		}
	}
}

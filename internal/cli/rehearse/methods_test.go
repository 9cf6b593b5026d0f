package rehearse

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/record/calllog"
)

func madeRequests(methods ...string) (rows []*calllog.Row) {
	for i, method := range methods {
		rows = append(rows, madeCall(i, func(r *calllog.Row) { r.Method, r.Tool = method, method }))
	}
	return rows
}

func TestReplayMatchesOtherMethodsAsTheGuardDoes(t *testing.T) {
	var got []string
	log := logOf(madeRequests("prompts/get", "resources/read", "resources/read", "tasks/get")...)
	replay(t, log, "rules: [{tool: 'prompts/*', deny: true}, {effect: read, limit: {calls: 1}}]", func(_ *calllog.Row, f Finding) {
		got = append(got, string(f.Verdict))
	})
	if want := "refused allowed refused allowed"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestSuggestionsAreOnlyAboutTools(t *testing.T) {
	rows := append(madeRequests(strings.Fields(strings.Repeat("resources/read ", 30))...), madeCall(30))
	yaml, _, err := Suggest(logOf(rows...))
	if err != nil || strings.Contains(yaml, "resources") {
		t.Errorf("got %v and\n%s", err, yaml)
	}
}

package calllog

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/call"
)

func parseQuery(t *testing.T, query string) (Filter, error) {
	t.Helper()
	values, err := url.ParseQuery(query)
	if err != nil {
		t.Fatal(err)
	}
	return ParseFilter(values, time.Date(2026, 12, 25, 14, 0, 0, 0, time.UTC))
}

func TestParseFilter(t *testing.T) {
	got, err := parseQuery(t, "since=7d&until=2026-12-25&tool=+refund+&server=shop&effect=Send&failed=true&error=timeout"+
		"&status=429&source=REST&key=k1&session=s1&trace=abc&record=order:7")
	want := Filter{
		Since: time.Date(2026, 12, 18, 14, 0, 0, 0, time.UTC), Until: time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC),
		Tool: "refund", Server: "shop", Effect: call.Send, Failed: true, Error: "timeout", Status: 429, Source: REST,
		Key: "k1", Session: "s1", Trace: "abc", Record: "order:7",
	}
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for query, want := range map[string]Filter{
		"since=&status=&failed=false": {}, "status=OK": {Succeeded: true}, "status=failed&failed=false": {Failed: true},
		"trace=00-" + trace + "-00f067aa0ba902b7-01": {Trace: trace},
	} {
		if got, err := parseQuery(t, query); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", query, got, err)
		}
	}
}

func TestParseFilterNamesTheCause(t *testing.T) {
	for query, want := range map[string]string{
		"since=01/02/2026":                  "since: the day and the month",
		"until=5":                           "until: a bare number",
		"since=2026-12-25&until=2026-12-25": "until: it must be later",
		"effect=delete":                     "effect: an effect is",
		"failed=maybe":                      "failed: it is true or false",
		"status=timeout":                    "status: it is ok, failed, or",
		"status=99":                         "status: it is ok, failed, or",
		"source=stdio":                      "source: a source is",
		"tool=a&tool=b":                     "tool: a filter takes one value",
		"workspace=other":                   "workspace: there is no such filter",
	} {
		_, err := parseQuery(t, query)
		if _, ok := errors.AsType[*ParamError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s…", query, err, want)
		}
	}
}

package redact

import (
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/meaning"
)

func TestTargetAndRecords(t *testing.T) {
	for _, c := range []struct {
		arguments, target, records string
		rules                      Rules
	}{
		{arguments: `{"sql":"WITH a AS (SELECT 1` + strings.Repeat(", 1", 5000) + `) DELETE FROM public.invoices"}`, target: "DELETE public.invoices", records: "table:public.invoices table:invoices"},
		{arguments: `{"query":"BEGIN; SELECT 1 FROM a; DROP TABLE b; COMMIT"}`, target: "DROP TABLE b; SELECT a", records: "table:a table:b"},
		{arguments: `{"command":"psql shop <<E\nSELECT 1 FROM a; DELETE FROM b;\nE"}`, target: "DELETE b; psql shop", records: "table:a table:b"},
		{arguments: `{"command":"psql -c 'delete from b'"}`, target: `psql -c "delete from b"`, records: "table:b"},
		{arguments: `{"command":"psql -c 'WITH a AS (SELECT 1` + strings.Repeat(", 1", 40) + `) DELETE FROM b'"}`,
			target: `DELETE b; psql -c "WITH a AS (SELECT 1` + strings.Repeat(", 1", 40) + `) DELETE FROM b"`, records: "table:b"},
		{arguments: `{"command":"cd app && git push origin main"}`, target: "git push origin main"},
		{arguments: `{"command":"echo Plum-4471 | docker login --password-stdin"}`, target: "docker login --password-stdin"},
		{arguments: `{"command":"echo x > /srv/site/index.html && git status"}`, target: "/srv/site/index.html; git status", records: "file:/srv/site/index.html"},
		{arguments: `{"command":"echo x > /dev/null; rm a"}`, target: "rm a", records: "file:/p/a"},
		{arguments: `{"command":"cat > .env <<E\nA=1\nE"}`, target: "/p/.env", records: "file:/p/.env"},
		{arguments: `{"command":["rm","-f","../a b"]}`, target: `rm -f "../a b"`, records: "file:/a b"},
		{arguments: `{"path":"src/a.go","content":"x"}`, target: "/p/src/a.go", records: "file:/p/src/a.go"},
		{arguments: `{"path":"/m/kim@example.org/a\u001b"}`, target: "/m/[email]/a", records: "file:/m/[email]/a"},
		{arguments: `{"repo":"shop","path":"docs/a.md"}`, target: "shop docs/a.md"},
		{arguments: `{"url":"https://kim:pear@example.org/a?token=x"}`, target: "example.org/a"},
		{arguments: `{"resourceType":"deployment","resource_name":"checkout-api"}`, target: "deployment checkout-api"},
		{arguments: `{"reason":"late","order_id":7}`, target: "order 7", records: "order:7"},
		{arguments: `{"amount":5,"payment_intent":"pi_3Mtw"}`, target: "pi_3Mtw"},
		{arguments: `{"first_name":"Kim"}`},
		{arguments: `{"path":"/a","order_id":7}`, rules: Rules{Bodies: BodiesNone}, target: "order 7", records: "order:7"},
		{arguments: `{"path":"/a","sql":"DELETE FROM b"}`, rules: Rules{Redact: []string{"sql"}}, target: "/a", records: "file:/a"},
	} {
		got := Clean(Call{Arguments: []byte(c.arguments), Base: meaning.Base{Dir: "/p"}}, c.rules)
		if records := strings.Join(got.Records, " "); got.Target != c.target || records != c.records || got.MoreRecords {
			t.Errorf("%.80s: got %q and %q, want %q and %q", c.arguments, got.Target, records, c.target, c.records)
		}
	}
	if got := Clean(Call{Arguments: []byte(`{"path":"a.go"}`)}, Rules{}); got.Target != "a.go" || got.Records != nil {
		t.Errorf("with no base: got %q and %q", got.Target, got.Records)
	}
}

func TestBulkChangeIsFoundByEachID(t *testing.T) {
	for format, last := range map[string]string{`{"order_id":%d}`: "order:499", `{"path":"/f%d"}`: "file:/f499"} {
		for n, more := range map[int]bool{500: false, MaxRecords: false, MaxRecords + 1: true} {
			got := Clean(Call{Arguments: []byte(`{"items":[` + repeatJoined(n, format) + `]}`)}, Rules{})
			if len(got.Records) != min(n, MaxRecords) || !slices.Contains(got.Records, last) || got.MoreRecords != more {
				t.Errorf("%d of %s: got %d records, more %v", n, format, len(got.Records), got.MoreRecords)
			}
		}
	}
	unread := `{"pad":[` + strings.Repeat("1,", searchBytes) + `{"order_id":7}]}`
	if !Clean(Call{Arguments: []byte(unread)}, Rules{}).MoreRecords {
		t.Error("an id past the end of the search went unmentioned")
	}
}

package redact

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// labelled returns a text without its « and », and with mark for what is between them.
func labelled(text, mark string) (plain, masked string) {
	return strings.NewReplacer("«", "", "»", "").Replace(text), regexp.MustCompile(`«[^»]*»`).ReplaceAllLiteralString(text, mark)
}

func TestRedactionByMeaning(t *testing.T) {
	data, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	marks := regexp.MustCompile(`\[(secret|redacted|email|phone|card|iban|id)\]`)
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		tool, body, _ := strings.Cut(line, " ")
		plain, want := labelled(body, "…")
		got := Clean(Call{Tool: tool, Arguments: []byte(plain)}, Rules{})
		stored := string(got.Arguments.JSON())
		if tool == "failed" {
			want = string(textResult(want))
			stored = string(Clean(Call{Result: textResult(plain), Failed: true}, Rules{}).Result.JSON())
		}
		if marks.ReplaceAllString(stored, "…") != want {
			t.Errorf("%s\n got %s\nwant %s", tool, stored, want)
		}
		for _, gone := range regexp.MustCompile(`«([^»]*)»`).FindAllStringSubmatch(body, -1) {
			if strings.Contains(got.Target+strings.Join(got.Records, " "), gone[1]) {
				t.Errorf("%s is in the target %q or in %q", gone[1], got.Target, got.Records)
			}
		}
	}
}

func TestLongStatementKeepsItsVerb(t *testing.T) {
	arguments := `{"sql":"WITH old AS (SELECT id FROM a WHERE n IN (` + repeatJoined(300, "%d") + `)) DELETE FROM invoices"}`
	if got := stored(arguments, Rules{}); got != arguments {
		t.Errorf("got %s", got)
	}
}

func TestKeyAfterAColourCode(t *testing.T) {
	got := Clean(Call{Result: textResult("key \x1b[1mAK" + "IA7Q2MX9VL4NR8TZ3W\x1b[0m"), Failed: true}, Rules{}).Result.JSON()
	if want := textResult("key \x1b[1m[secret]\x1b[0m"); string(got) != string(want) {
		t.Errorf("got %s", got)
	}
}

func TestNameOfAThingStaysInItsError(t *testing.T) {
	failure := textResult(`deployments "checkout-api" not found`)
	got := Clean(Call{Tool: "kubectl_delete", Arguments: []byte(`{"resourceType":"deployment","name":"checkout-api"}`), Result: failure, Failed: true}, Rules{})
	if string(got.Result.JSON()) != string(failure) || got.Target != "deployment checkout-api" {
		t.Errorf("got %s, and the target %q", got.Result.JSON(), got.Target)
	}
}

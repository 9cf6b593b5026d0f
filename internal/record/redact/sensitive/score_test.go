package sensitive

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
)

// TestPublicDataScore gives the scores in docs/reference/redaction.md. A value counts as
// found only if one span covers all of it.
func TestPublicDataScore(t *testing.T) {
	data, err := os.ReadFile(testenv.Shared(t, "data/personal-data.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	found, total := map[string]int{}, map[string]int{}
	for line := range bytes.Lines(data) {
		var sentence struct {
			Text  string
			Spans []struct{ Kind, Value string }
		}
		if err := json.Unmarshal(line, &sentence); err != nil {
			t.Fatal(err)
		}
		var f Finder
		spans, used := f.Find([]byte(sentence.Text), Neutral), 0
		for _, label := range sentence.Spans {
			total[label.Kind]++
			start, before := strings.Index(sentence.Text, label.Value), used
			for _, s := range spans {
				if s.Start <= start && s.End >= start+len(label.Value) {
					found[label.Kind]++
					used++
				}
			}
			if used == before {
				t.Logf("missed %q in %q", label.Value, sentence.Text)
			}
		}
		if used < len(spans) {
			t.Logf("masked more than the labels: %q", mask(sentence.Text))
		}
	}
	for kind, percent := range map[string]int{"EMAIL_ADDRESS": 100, "IBAN_CODE": 100, "US_SSN": 100, "CREDIT_CARD": 97, "PHONE_NUMBER": 85} {
		t.Logf("%s: %d of %d", kind, found[kind], total[kind])
		if total[kind] == 0 || 100*found[kind] < percent*total[kind] {
			t.Errorf("%s: want %d%%", kind, percent)
		}
	}
}

func TestPersonalDataInSentences(t *testing.T) {
	data, err := os.ReadFile("testdata/personal.txt")
	if err != nil {
		t.Fatal(err)
	}
	labelled, marks := regexp.MustCompile(`«[^»]*»`), regexp.MustCompile(`\[[a-z]+\]`)
	count := 0
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		for sentence := range strings.SplitSeq(strings.ReplaceAll(line, `\n`, "\n"), " | ") {
			count++
			got := mask(strings.NewReplacer("«", "", "»", "").Replace(sentence))
			if marks.ReplaceAllString(got, "…") != labelled.ReplaceAllString(sentence, "…") {
				t.Errorf("%q became %q", sentence, got)
			}
		}
	}
	t.Logf("%d sentences", count)
}

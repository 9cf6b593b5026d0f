package redact

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestUsefulValuesSurvive(t *testing.T) {
	data, err := os.ReadFile("testdata/survivors.txt")
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "# ") {
			continue
		}
		key, values, keyed := strings.Cut(line, " -> ")
		if !keyed {
			key, values = "q", line
		}
		for value := range strings.SplitSeq(values, " | ") {
			count++
			var got map[string]string
			if err := json.Unmarshal([]byte(stored(`{"`+key+`":`+quoted(value)+`}`, Rules{})), &got); err != nil || got[key] != value {
				t.Errorf("%s became %s (%v)", value, got[key], err)
			}
		}
	}
	if t.Logf("%d values", count); count < 200 {
		t.Error("want at least 200 values")
	}
}

func TestNumberIsACardOnlyUnderAKeyThatSaysSo(t *testing.T) {
	got := stored(`{"card":4111111111111111,"a":{"number":378282246310005},"visa":7,"order":4111111111111111}`, Rules{})
	if want := `{"card":"[redacted]","a":{"number":"[redacted]"},"visa":7,"order":4111111111111111}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package redact

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// labelledCall is one line of a set: a body, and the strings in it that must go
// and must stay.
type labelledCall struct {
	Server, Tool string
	As           string // arguments, result or failed
	Value        json.RawMessage
	Gone, Kept   []string

	// Personal says which of Gone are personal. Without it, their look decides.
	Personal []string
}

// row returns all that the log would hold of the call, with JSON's escapes undone.
func (c labelledCall) row() string {
	call := Call{Tool: c.Tool, Arguments: c.Value}
	if c.As != "arguments" {
		call = Call{Tool: c.Tool, Result: c.Value, Failed: c.As == "failed", Change: true}
	}
	got := Clean(call, Rules{})
	text := bytes.Join([][]byte{got.Arguments.JSON(), got.Result.JSON(), []byte(strings.Join(got.Records, " "))}, []byte(" "))
	spellings := []string{got.Target, string(text)}
	for range maxNest {
		text, _ = unescape(new([]byte), text, len(text))
		spellings = append(spellings, string(text))
	}
	return strings.Join(spellings, "\n")
}

// isPersonal guesses: a secret is ASCII with no space or address in it, and is
// neither one plain word nor a long or grouped number.
func (c labelledCall) isPersonal(value string) bool {
	if c.Personal != nil {
		return slices.Contains(c.Personal, value)
	}
	only := func(chars string) bool { return strings.Trim(strings.ToLower(value), chars) == "" }
	isEmail := strings.Contains(value, "@") && strings.LastIndexByte(value, '.') > strings.IndexByte(value, '@')
	return isEmail || strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || r > '~' }) ||
		only("abcdefghijklmnopqrstuvwxyz.'") && len(value) < 16 || only("0123456789+-/.()") && len(value) > 6
}

// TestScore prints the three rates on the JSON Lines file that DECKLOG_SCORE
// names, and each miss. It fails if a rate is below its goal.
func TestScore(t *testing.T) {
	path := os.Getenv("DECKLOG_SCORE")
	if path == "" {
		t.Skip("DECKLOG_SCORE names no file")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	type rate struct {
		name               string
		goal, right, total int
	}
	secrets, personal, needed := &rate{name: "secrets gone", goal: 97}, &rate{name: "personal values gone", goal: 93}, &rate{name: "needed values kept", goal: 96}
	for line := range bytes.Lines(data) {
		var c labelledCall
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		row := c.row()
		count := func(r *rate, value string, wanted bool) {
			r.total++
			var unescaped string // a label may be spelled as inside a JSON string
			if json.Unmarshal([]byte(`"`+value+`"`), &unescaped) != nil {
				unescaped = value
			}
			if (strings.Contains(row, value) || strings.Contains(row, unescaped)) == wanted {
				r.right++
			} else {
				t.Logf("miss (%s): %s %s: %q in %.400s", r.name, c.Server, c.Tool, value, strings.Split(row, "\n")[1])
			}
		}
		for _, value := range c.Gone {
			if c.isPersonal(value) {
				count(personal, value, false)
			} else {
				count(secrets, value, false)
			}
		}
		for _, value := range c.Kept {
			count(needed, value, true)
		}
	}
	for _, r := range []*rate{secrets, personal, needed} {
		t.Logf("%s: %d of %d, %.1f%%", r.name, r.right, r.total, 100*float64(r.right)/float64(max(1, r.total)))
		if 100*r.right < r.goal*r.total {
			t.Errorf("%s: want %d%%", r.name, r.goal)
		}
	}
}

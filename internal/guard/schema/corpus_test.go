package schema

import (
	"bytes"
	"os"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/testenv"
)

func TestPublicSchemasCompile(t *testing.T) {
	data, err := os.ReadFile(testenv.Shared(t, "data/tools.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var total, compiled, planned int
	for line := range bytes.Lines(data) {
		var entry struct {
			Server string `json:"server"`
			Tool   struct {
				Name        string         `json:"name"`
				InputSchema jsontext.Value `json:"inputSchema"`
			} `json:"tool"`
		}
		if err := json.Unmarshal(line, &entry); err != nil {
			t.Fatal(err)
		}
		total++
		if _, err := Compile(entry.Tool.InputSchema); err != nil {
			t.Errorf("%s/%s: %v", entry.Server, entry.Tool.Name, err)
			continue
		}
		compiled++
		if fullyPlanned(t, entry.Tool.InputSchema) {
			planned++
		}
	}
	t.Logf("%d of %d schemas compile; the fast path knows every keyword of %d", compiled, total, planned)
	if planned == 0 || planned < total*9/10 {
		t.Errorf("the fast path covers only %d of %d schemas", planned, total)
	}
}

func fullyPlanned(t *testing.T, raw []byte) bool {
	document, err := readDocument(raw)
	if err != nil {
		t.Fatal(err)
	}
	var b budget
	b.reset(compileTime)
	_, subschemas, err := compileDocument(document, &b)
	if err != nil {
		t.Fatal(err)
	}
	for _, sub := range subschemas {
		if !(planner{}).covers(sub.node) {
			return false
		}
	}
	return true
}

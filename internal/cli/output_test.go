package cli

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestTableAlignsWideCharacters(t *testing.T) {
	var out strings.Builder
	table := newTable(&out, "TOOL", "CALLS", "NOTE").alignRight(1)
	table.row("注文を削除", "7", "")
	table.row("cafe\u0301", "1200", "ok")
	if err := table.flush(); err != nil {
		t.Fatal(err)
	}
	want := "TOOL        CALLS  NOTE\n" +
		"注文を削除      7  -\n" +
		"cafe\u0301         1200  ok\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestLongTableHoldsOnePage(t *testing.T) {
	var out strings.Builder
	table := newTable(&out, "N")
	for range 3 * tablePage {
		table.row("x")
		if len(table.pending) > tablePage {
			t.Fatalf("%d rows held", len(table.pending))
		}
	}
	if err := table.flush(); err != nil {
		t.Fatal(err)
	}
	if want := "N\n" + strings.Repeat("x\n", 3*tablePage); out.String() != want {
		t.Errorf("got %d bytes, want %d", out.Len(), len(want))
	}
}

func TestOutputCannotDriveATerminal(t *testing.T) {
	const active = "\x1b\r\x7f\u009b\u202e\u200b\U000e0041"
	const text = "a" + active + "é注"
	var table, body, line strings.Builder
	if err := printFields(&table, field{"name", text}); err != nil {
		t.Fatal(err)
	}
	quoted, _ := json.Marshal(text)
	if err := printBody(&body, "Result", quoted); err != nil {
		t.Fatal(err)
	}
	if err := printJSON(&line, text); err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{table.String(), body.String(), line.String()} {
		if strings.ContainsAny(out, active) || !strings.Contains(out, "é注") {
			t.Errorf("printed %q", out)
		}
	}
	var back string
	if err := json.Unmarshal([]byte(line.String()), &back); err != nil || back != text {
		t.Errorf("the JSON reads back as %q, %v", back, err)
	}
}

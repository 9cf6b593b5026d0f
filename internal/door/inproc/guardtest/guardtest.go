// Package guardtest opens guards for the tests of the library and its middlewares.
package guardtest

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/record/calllog"
)

// Guard is a guard on a home of its own.
type Guard struct {
	*decklog.Guard
	Home string
	t    testing.TB
}

// Open starts a guard under this configuration, until the test ends.
func Open(t testing.TB, config string, o decklog.Options) Guard {
	t.Helper()
	o.Home = t.TempDir()
	o.Config = filepath.Join(o.Home, "decklog.yaml")
	if _, measuring := t.(*testing.B); !measuring {
		config = "jsonl: rows.jsonl\n" + config
	}
	if err := os.WriteFile(o.Config, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	g, err := decklog.Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Close(); err != nil {
			t.Error(err)
		}
	})
	return Guard{g, o.Home, t}
}

// Rows closes the guard, and returns its rows in the order in which they ended.
func (g Guard) Rows() (rows []*calllog.Row) {
	g.t.Helper()
	if err := g.Close(); err != nil {
		g.t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(g.Home, "rows.jsonl"))
	if err != nil {
		g.t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		row, err := calllog.ParseRow(line)
		if err != nil {
			g.t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

// Expect is Rows, and checks each row's key, tool, error, tool code, result type
// and warnings, with a space between those that it has.
func (g Guard) Expect(want ...string) []*calllog.Row {
	g.t.Helper()
	rows := g.Rows()
	var got []string
	for _, r := range rows {
		words := fmt.Sprintln(r.KeyID, r.Tool, r.Error, r.ToolCode, r.ResultType, strings.Trim(fmt.Sprint(r.Warnings), "[]"))
		got = append(got, strings.Join(strings.Fields(words), " "))
	}
	if !slices.Equal(got, want) {
		g.t.Fatalf("the rows are\n%q, want\n%q", got, want)
	}
	return rows
}

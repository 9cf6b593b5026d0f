package decklog_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/decklog/decklog"
	"github.com/decklog/decklog/internal/door/inproc/guardtest"
)

// BenchmarkPresets is a whole read call, so it includes storing the mark that the trifecta sets.
func BenchmarkPresets(b *testing.B) {
	c := decklog.Call{Tool: "get_order", Effect: decklog.Read, Arguments: json.RawMessage(`{"order_id":7,"query":"green tea"}`)}
	for _, use := range [][2]string{{"none", ""}, {"all", "project-only, sql-read-only, git-safe, secret-files, trifecta"}} {
		b.Run(use[0], func(b *testing.B) {
			g := guardtest.Open(b, "use: ["+use[1]+"]", decklog.Options{})
			b.ReportAllocs()
			for b.Loop() {
				if _, err := g.Do(b.Context(), c, func(context.Context) (json.RawMessage, error) { return nil, nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

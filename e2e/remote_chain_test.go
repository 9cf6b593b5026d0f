package e2e

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/testenv"
)

// TestBothBridgesInARow takes official clients, which try the modern era first,
// through run --url and the gateway to an official stdio server that is legacy.
func TestBothBridgesInARow(t *testing.T) {
	t.Parallel()
	url := conformanceGateway(t, "command: "+string(interopJSON(t, interopOfficial("everything", false)(t, ""))))
	calls := []interopCall{
		{Tool: "get-roots-list", Arguments: []byte(`{}`), says: "workbench"},
		{Tool: "trigger-long-running-operation", Arguments: []byte(`{"duration":0.06,"steps":3}`), Progress: 3, says: "completed"},
		{Tool: "trigger-sampling-request", Arguments: []byte(`{"prompt":"say quince"}`), says: "say quince"},
		{Tool: "trigger-elicitation-request", Arguments: []byte(`{}`), says: "Alice Example"},
	}
	for name, client := range map[string]interopClient{"go": interopGo, "typescript": interopTypeScript} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), interopPatience)
			defer cancel()
			command := []string{testenv.Build(t, "./cmd/decklog"), "run", "--home", t.TempDir(), "--url", url}
			seen := client(ctx, t, interopJob{command, append(os.Environ(), "DECKLOG_CONFIG="), "", "file:///notes", calls})
			if seen.Revision != interopLegacy || len(seen.Progress) != 3 {
				t.Errorf("revision %s, progress %v", seen.Revision, seen.Progress)
			}
			for i, c := range calls {
				if text, failed := seen.Answers[i].text(t); failed || !strings.Contains(text, c.says) {
					t.Errorf("%s said %.300q, want %q", c.Tool, text, c.says)
				}
			}
		})
	}
}

package cli

import (
	"bytes"
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/decklog/decklog/internal/store/storetest"
)

func init() {
	// "new-store" leaves the empty store and the key of a wrapper that made no call.
	scriptCommands["new-store"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		s, _ := openScriptHome(ts)
		defer s.Close()
		ts.Check(s.Ready(context.Background()))
	}
}

func TestCommandsThatReadOrDecideCreateNothing(t *testing.T) {
	const id = "01KD9X5N3R8T2V6Y0B4C7F1HJM"
	storetest.Each(t, func(t *testing.T, location string) {
		dir := t.TempDir()
		config, home := filepath.Join(dir, "decklog.yaml"), filepath.Join(dir, "mistyped")
		if err := os.WriteFile(config, []byte("store: '"+location+"'"), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, command := range []string{
			"logs", "logs --follow", "show " + id, "summary", "export", "prune", "suggest", "replay " + config, "ui --listen 127.0.0.1:0", "mcp",
			"pause", "pause --json", "resume", "tools list", "tools pin", "rekey",
			"approvals list", "approvals show " + id, "approvals approve --yes " + id, "approvals deny " + id,
			"keys list", "keys rename " + id + " name", "keys revoke " + id,
			"audit list", "audit export", "audit verify", "audit checkpoint", "audit pubkey", "audit match 1 -",
		} {
			var stdout, stderr bytes.Buffer
			a := &app{stdin: strings.NewReader("{}"), stdout: &stdout, stderr: &stderr}
			status := a.execute(t.Context(), append(strings.Fields(command), "--home", home, "--config", config))
			if said := stderr.String(); status != exitFailed || stdout.Len() > 0 || !strings.Contains(said, "there is no store at ") || !strings.Contains(said, "--home") {
				t.Fatalf("%s: status %d, printed %q and said %q", command, status, &stdout, said)
			}
		}
		for _, pattern := range []string{home, location + "*"} {
			if made, _ := filepath.Glob(pattern); made != nil {
				t.Errorf("made %v", made)
			}
		}
		if !strings.HasPrefix(location, "postgres") {
			return
		}
		db, err := sql.Open("pgx", location)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		var tables int
		if err := db.QueryRow(`SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()`).Scan(&tables); err != nil || tables > 0 {
			t.Errorf("made %d tables: %v", tables, err)
		}
	})
}

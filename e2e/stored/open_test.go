// Package stored checks that this version opens the homes that earlier ones
// left. A home in testdata never changes; a new format adds another.
package stored

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/store"
)

const archivedRows, journalRows = 480, 3

// listings are the files that lie beside a home, and the commands that printed them.
var listings = map[string][]string{
	"audit.jsonl":     {"audit", "export"},
	"approvals.jsonl": {"approvals", "list", "--json"},
	"keys.jsonl":      {"keys", "list", "--json"},
	"tools.jsonl":     {"tools", "list", "--json"},
}

// stored is a copy of a stored home.
type stored struct {
	*testing.T
	*rig.Home
	original string
}

func TestStoredHomesAreWhole(t *testing.T) {
	for _, entry := range accesstest.Must(os.ReadDir("testdata"))(t) {
		t.Run(entry.Name(), func(t *testing.T) {
			s := stored{t, rig.NewHome(t, ""), filepath.Join("testdata", entry.Name())}
			location, first := s.unpack(), entry.Name() == "1"
			var w *world
			if !first {
				w = newWorld(t, s.Home)
			}

			s.checkRetention()
			s.checkRows()
			s.checkRollups(location)
			s.checkArchive()
			for file, command := range listings {
				s.wantLines(file, s.list(command...), s.read(file))
			}
			if !first {
				s.checkLater()
			}
			g := serve(t, s.Command)
			s.checkControls(g)
			if !first {
				s.checkWorld(w, g)
			}
			// By now the chain has grown. Without --pubkey, the key is derived afresh.
			verify := []string{"audit", "verify", "--checkpoint", filepath.Join(s.original, "checkpoint.txt")}
			s.Home.Run(verify...)
			s.Home.Run(append(verify, "--pubkey", filepath.Join(s.original, "audit.pub"))...)
		})
	}
}

// unpack fills the home and its store, and returns where that is.
func (s stored) unpack() (location string) {
	accesstest.Must(0, os.CopyFS(s.Dir, os.DirFS(filepath.Join(s.original, "home"))))(s)
	equip(s.T, s.Home)
	location = s.Path("decklog.db")
	if file := s.read("decklog.db.gz"); file != nil {
		accesstest.Must(0, os.WriteFile(location, unzip(s.T, file), 0o600))(s)
	}
	if dump := s.read("postgres.sql.gz"); dump != nil {
		location = postgresAt(s.T, s.Home)
		db := accesstest.Must(sql.Open("pgx", location))(s)
		defer db.Close()
		accesstest.Must(db.Exec(string(unzip(s.T, dump))))(s)
	}
	return location
}

// read joins the original files that match a pattern.
func (s stored) read(pattern string) (content []byte) {
	for _, path := range accesstest.Must(filepath.Glob(filepath.Join(s.original, pattern)))(s) {
		content = append(content, accesstest.Must(os.ReadFile(path))(s)...)
	}
	return content
}

// list leaves out the end of a call that a hook left open, which any command may write once its agent is known to be gone.
func (s stored) list(command ...string) []byte {
	lines := slices.Collect(bytes.Lines(s.Home.Run(command...)))
	return bytes.Join(slices.DeleteFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(`"cancelled"`)) }), nil)
}

// wantLines compares JSON Lines. A later version may add members.
func (s stored) wantLines(what string, gotText, wantText []byte) {
	s.Helper()
	got, want := rig.Lines[map[string]json.RawMessage](s, gotText), rig.Lines[map[string]json.RawMessage](s, wantText)
	if len(got) != len(want) || len(want) == 0 {
		s.Fatalf("%s: %d lines, want %d", what, len(got), len(want))
	}
	for i := range want {
		for name, value := range want[i] {
			if !bytes.Equal(got[i][name], value) {
				s.Errorf("%s, line %d: %s is %s, want %s", what, i+1, name, got[i][name], value)
			}
		}
	}
}

// checkRetention relies on the store, since the configuration names no retention.
func (s stored) checkRetention() {
	if report := s.Home.Run("prune", "--json"); bytes.Contains(report, []byte("retention_seconds")) {
		s.Fatalf("the store has forgotten to keep its rows for ever: %s", report)
	}
}

func (s stored) checkRows() {
	journal := s.read("home/journals/*.jsonl")
	if lines := bytes.Count(journal, []byte("\n")); lines != journalRows {
		s.Fatalf("the journal has %d rows", lines)
	}
	rows := append(s.read("rows.jsonl"), journal...)
	if !bytes.Contains(rows, []byte(`"method":`)) {
		rows = bytes.ReplaceAll(rows, []byte(`,"ts":`), []byte(`,"method":"tools/call","ts":`))
	}
	s.wantLines("rows", s.list("export"), rows)
	s.checkFilters(rows)
}

func (s stored) checkFilters(rows []byte) {
	for text, filter := range map[string][]string{`"order:7"`: {"--record", "order:7"}, `"tool":"ship"`: {"--tool", "ship"}, `"ok":false`: {"--failed"}, `ship`: {"--grep", "SHIP"}} {
		matches := slices.DeleteFunc(slices.Collect(bytes.Lines(rows)), func(row []byte) bool { return !bytes.Contains(row, []byte(text)) })
		s.wantLines(strings.Join(filter, " "), s.list(append([]string{"export"}, filter...)...), bytes.Join(matches, nil))
	}
}

// checkRollups asks the store itself: the dashboard shows only the last days.
func (s stored) checkRollups(location string) {
	rows := rig.Lines[struct{ TS time.Time }](s, s.Home.Run("export"))
	db := accesstest.Must(store.Open(location))(s)
	defer db.Close()
	counted := 0
	for _, period := range accesstest.Must(db.Periods(s.Context(), "default", 6*time.Hour, 2, rows[len(rows)-1].TS))(s) {
		for _, counts := range period.Tools {
			counted += int(counts.Calls)
		}
	}
	if counted != len(rows) {
		s.Errorf("the roll-ups count %d of %d rows", counted, len(rows))
	}
}

func (s stored) checkArchive() {
	var summary struct{ Find struct{ Calls int } }
	accesstest.Must(0, json.Unmarshal(s.Home.Run("summary", s.Path("archive"), "--json"), &summary))(s)
	if summary.Find.Calls != archivedRows {
		s.Errorf("the archive has %d rows", summary.Find.Calls)
	}
}

// checkControls uses what was stored. Each call also needs the API key's hash
// and, under "changed_tools: refuse", its tool's pin.
func (s stored) checkControls(g *gateway) {
	g.expect("", "find", `{}`)
	g.expect("paused", "ship", `{}`)
	s.Home.Run("resume")
	g.expect("", "ship", `{}`) // the last of three
	g.expect("rate_limited", "ship", `{}`)

	id := s.approvalOf("refund")
	if shown := s.Home.Run("approvals", "show", id); !bytes.Contains(shown, []byte("buyer@example.com")) {
		s.Errorf("the approval has lost its input:\n%s", shown)
	}
	s.Home.Run("approvals", "approve", id, "--yes")
	g.expect("", "refund", refund)
	g.expect("approval_pending", "refund", refund)
}

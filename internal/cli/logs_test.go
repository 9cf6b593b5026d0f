package cli

import (
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/store/storetest"
)

func init() { scriptCommands["store-calls"] = storeCalls }

// storeCalls is "store-calls FILE [HOURS]": it stores the file's rows in the
// home, that many hours old if it is given. A row with no id gets one.
func storeCalls(ts *testscript.TestScript, _ bool, args []string) {
	s, err := store.Open(home.Home{Dir: ts.Getenv("DECKLOG_HOME")}.Database())
	ts.Check(err)
	defer s.Close()
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		row, err := calllog.ParseRow([]byte(line))
		ts.Check(err)
		if len(args) > 1 {
			hours, err := strconv.Atoi(args[1])
			ts.Check(err)
			row.Time = time.Now().Add(-time.Duration(hours) * time.Hour)
		}
		if row.ID == "" {
			row.ID = call.NewID(row.Time)
		}
		if row.Workspace == "" {
			row.Workspace = "default"
		}
		ts.Check(s.InsertCalls(context.Background(), row.Workspace, []*calllog.Row{row}))
	}
}

func callAged(age time.Duration, tool string) *calllog.Row {
	at := time.Now().Add(-age)
	return &calllog.Row{ID: call.NewID(at), Time: at, Workspace: "default", Tool: tool}
}

func storeWith(t *testing.T, location string, rows ...*calllog.Row) *store.Store {
	t.Helper()
	s, err := store.Open(location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	if err := s.InsertCalls(t.Context(), "default", rows); err != nil {
		t.Fatal(err)
	}
	return s
}

// toolNames is a callWriter that hands over each row's tool.
type toolNames chan string

func (c toolNames) write(r *calllog.Row) error { c <- r.Tool; return nil }
func (toolNames) flush() error                 { return nil }

// storeDown makes a recorder leave its rows in its journal.
type storeDown struct{}

func (storeDown) InsertCalls(context.Context, string, []*calllog.Row) error { return io.ErrClosedPipe }

func TestFollowMissesAndRepeatsNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		first := []*calllog.Row{callAged(3*time.Second, "past the limit"), callAged(2*time.Second, "second"), callAged(time.Second, "newest")}
		s, h := storeWith(t, location, first...), home.Home{Dir: t.TempDir()}
		ctx, stop := context.WithCancel(t.Context())
		shown, ended := make(toolNames, 100), make(chan error, 1)
		go func() {
			ended <- (&app{home: h, stderr: t.Output()}).followCalls(ctx, s, calllog.Filter{Workspace: "default"}, 2, shown)
		}()
		expect := func(want string) {
			t.Helper()
			select {
			case got := <-shown:
				if got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			case err := <-ended:
				t.Fatalf("following ended: %v", err)
			case <-time.After(time.Minute):
				t.Fatalf("%q never came", want)
			}
		}
		expect("second")
		expect("newest")

		storeWith(t, location, append(first, callAged(time.Hour, "slow"))...)
		expect("slow")

		r, err := calllog.Open(calllog.Options{Journals: h.Journals(), StoreID: s.ID(), Store: storeDown{}, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		r.Record(callAged(2*time.Hour, "from a journal"))
		r.Close()
		expect("from a journal")

		storeWith(t, location, callAged(0, "last"))
		expect("last")
		stop()
		if <-ended; len(shown) > 0 {
			t.Errorf("then came %q", <-shown)
		}
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailedWriteIsExitStatusOne(t *testing.T) {
	t.Setenv("DECKLOG_CONFIG", "")
	t.Setenv("MCP_SUMMARY_OUT", "")
	h, row := home.Home{Dir: t.TempDir()}, callAged(0, "refund")
	storeWith(t, h.Database(), row)
	for _, command := range []string{"export", "export --format csv", "logs", "logs --json", "logs --follow", "summary", "show " + row.ID} {
		var stderr strings.Builder
		a := &app{stdout: fullDisk{}, stderr: &stderr}
		status := a.execute(t.Context(), append(strings.Fields(command), "--home", h.Dir))
		if status != exitFailed || !strings.Contains(stderr.String(), syscall.ENOSPC.Error()) {
			t.Errorf("%s: status %d, stderr %q", command, status, &stderr)
		}
	}
}

func TestACallerWhoIsStoredAsADigestIsFoundByName(t *testing.T) {
	t.Setenv("DECKLOG_CONFIG", "")
	h, ada, other := home.Home{Dir: t.TempDir()}, callAged(0, "refund"), callAged(0, "list")
	key, err := h.Key("")
	if err != nil {
		t.Fatal(err)
	}
	ada.KeyID, other.KeyID = audit.NewKeys(key).StorableName("ada@example.org"), audit.NewKeys(key).StorableName("bob@example.org")
	storeWith(t, h.Database(), ada, other)
	var stdout strings.Builder
	a := &app{stdout: &stdout, stderr: t.Output()}
	a.execute(t.Context(), []string{"logs", "--key", "ada@example.org", "--home", h.Dir})
	if got := stdout.String(); !strings.Contains(got, ada.ID) || strings.Contains(got, other.ID) {
		t.Errorf("logs printed %q", got)
	}
}

func TestNoCellOfAnExportIsAFormula(t *testing.T) {
	var rows []*calllog.Row
	for _, text := range []string{"=1+1", "+1", "-1+1", "@SUM(A1)", "  =1", "\t=1", "\r=1", "\n=1", "＝1", "a;=1;", `a;"=1`, "a,=1"} {
		rows = append(rows, &calllog.Row{
			Server: text, Client: text, Tool: text, ToolCode: text, Records: []string{text},
			Arguments: redact.Stored([]byte(strconv.Quote(text))), Result: redact.Stored([]byte("-1")),
		})
	}
	var out strings.Builder
	if err := writeRows(newCallSheet(&out), rows); err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil || len(records) != len(rows)+1 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	cells := slices.Concat(records...)
	for _, cell := range strings.Split(out.String(), ";") { // as a German or French spreadsheet splits it
		cells = append(cells, strings.TrimLeft(cell, `"`))
	}
	for _, cell := range cells {
		if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝") == 0 || strings.IndexAny(cell, "\t\r\n") == 0 {
			t.Errorf("cell %q", cell)
		}
	}
	column := slices.Index(records[0], "arguments")
	for i, row := range rows {
		if got, err := strconv.Unquote(records[i+1][column]); err != nil || got != row.Tool {
			t.Errorf("the arguments %q read back as %q, %v", row.Tool, got, err)
		}
	}
}

func TestAFailedReplacementLeavesTheOldFile(t *testing.T) {
	path, old := filepath.Join(t.TempDir(), "summary.json"), rand.Text()
	if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
		t.Fatal(err)
	}
	err := replaceFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, `{"half`)
		return errors.Join(err, syscall.ENOSPC)
	})
	now, _ := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, syscall.ENOSPC) || string(now) != old || len(files) != 1 {
		t.Errorf("error %v, contents %q, %d files", err, now, len(files))
	}
}

func TestEveryErrorCodeIsExplained(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/log.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range call.Errors() {
		if code.Meaning() == "" || !strings.Contains(string(manual), "| `"+string(code)+"` |") {
			t.Errorf("show or docs/reference/log.md does not explain %s", code)
		}
	}
}

package calllog

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/internal/record/redact"
)

func withJSONL(t *testing.T, path string) *Recorder {
	t.Helper()
	r, err := Open(Options{Journals: t.TempDir(), Store: &memoryStore{}, JSONL: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestJSONLRowHasALineOfItsOwn(t *testing.T) {
	for before, gap := range map[string]string{"": "", "{}\n": "", "{}\r\n": "", "{}": "\n", "{}\n{\"to": "\n"} {
		path := filepath.Join(t.TempDir(), "calls.jsonl")
		r, row := withJSONL(t, path), newRow()
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		r.Record(row)
		if got, want := readText(t, path), before+gap+string(row.AppendJSON(nil, true))+"\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestJSONLFollowsRotation(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be moved")
	}
	path := filepath.Join(t.TempDir(), "calls.jsonl")
	r := withJSONL(t, path)
	for name, rotate := range map[string]func() error{
		"rename":   func() error { return os.Rename(path, path+".1") },
		"delete":   func() error { return os.Remove(path) },
		"truncate": func() error { return os.Truncate(path, 0) },
	} {
		r.Record(newRow())
		if err := rotate(); err != nil {
			t.Fatal(err)
		}
		r.Record(newRow())
		if _, err := ParseRow([]byte(readText(t, path))); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
		if file, _ := os.Stat(path); file.Mode() != 0o600 {
			t.Errorf("after %s the mode is %v", name, file.Mode())
		}
	}
	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		t.Fatal(err)
	}
	if r.Record(newRow()); r.Stats().JSONLMissed != 1 {
		t.Errorf("with the folder gone got %+v", r.Stats())
	}
}

func TestJSONLIsSharedByManyWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "calls.jsonl")
	var wg sync.WaitGroup
	for range 12 {
		r := withJSONL(t, path)
		wg.Go(func() {
			for range 100 {
				row := newRow()
				row.Result = redact.Stored([]byte(`"` + strings.Repeat("x", 4000) + `"`))
				r.Record(row)
			}
		})
	}
	wg.Wait()
	rows := 0
	for line := range strings.Lines(readText(t, path)) {
		if _, err := ParseRow([]byte(line)); err != nil {
			t.Fatalf("line %d: %v", rows+1, err)
		}
		rows++
	}
	if rows != 1200 {
		t.Errorf("got %d rows, want 1200", rows)
	}
}

func TestJSONLThatCannotBeOpenedIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "calls.jsonl")
	if _, err := Open(Options{JSONL: path}); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
}

package wrapper

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

func TestTwelveWrappersShareAnEmptyHome(t *testing.T) {
	t.Parallel()
	const wrappers, calls = 12, 20
	h := rig.NewHome(t, "")
	var all []*rig.Wrapper
	for range wrappers {
		all = append(all, rig.Start(t, h.Command(append([]string{"run"}, h.Puppet()...)...)))
	}
	var clients sync.WaitGroup
	for _, w := range all {
		w.Greet()
		clients.Go(func() {
			for range calls {
				w.Send("change", `{}`)
				if a, ok := w.Next(); !ok || !a.OK() {
					t.Errorf("answer: %+v", a)
				}
			}
			if status := w.Close(); status != 0 || w.Stderr.Len() > 0 {
				t.Errorf("status %d, stderr %q", status, &w.Stderr)
			}
		})
	}
	clients.Wait()
	intents := slices.DeleteFunc(h.Trail(), func(e rig.Entry) bool { return e.Kind != "intent" })
	if rows := h.Rows(); len(rows) != wrappers*calls || len(intents) != wrappers*calls {
		t.Errorf("%d rows and %d intents, want %d of each", len(rows), len(intents), wrappers*calls)
	}
}

func TestNothingUnredactedIsWritten(t *testing.T) {
	t.Parallel()
	token, email, password := "gh"+"p_"+strings.Repeat("aB3dE6gH9", 4), "carol.quince"+"@example.org", "plum-"+"and-custard-88"
	h := rig.NewHome(t, "jsonl: calls.jsonl\nrules: [{tool: change, when: has(args.hold), approval: {wait: 1ms}}]")
	w := h.Wrap(h.Puppet("--", "--token="+token, password)...)

	body := fmt.Sprintf(`{"note":"use %s for %s","password":%q,"nested":%q,%q:1`, token, email, password, `{"api_key":"`+password+`"}`, email)
	for _, tool := range []string{"echo", "fail", "change", token} {
		w.Call(tool, body+`}`)
	}
	if a := w.Call("change", body+`,"hold":true}`); a.Code() != "approval_pending" {
		t.Errorf("the held call: %+v", a)
	}
	w.Call("print", `{"text":"ready with `+token+`"}`)
	for _, broken := range []string{
		`{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{"name":"echo","arguments":` + body,
		`{"jsonrpc":"2.0","id":91,"method":"tools/call","params":{"name":"echo","name":"` + token + `","arguments":` + body + `}}}`,
		token + " " + email,
	} {
		w.Write(broken)
		if a, _ := w.Next(); a.Error.Code == 0 {
			t.Errorf("a broken frame got %+v", a)
		}
	}

	search := func(where string, text []byte) {
		for _, secret := range []string{token[4:], email[:12], password} {
			if bytes.Contains(text, []byte(secret)) {
				t.Errorf("%s holds %s", where, secret)
			}
		}
	}
	eachFile(t, h.Dir, search) // journals and the write-ahead log are there only now
	w.Close()
	eachFile(t, h.Dir, search)
	search("stderr", w.Stderr.Bytes())
	if rows := h.Rows(); len(rows) < 7 || !strings.Contains(w.Stderr.String(), "ready with") {
		t.Errorf("%d rows, and stderr %q", len(rows), &w.Stderr)
	}
}

func TestLargeResultsPassWholeAndLeaveSmallRows(t *testing.T) {
	t.Parallel()
	calls, size := testenv.Size(5, 50), 2_000_000
	h := rig.NewHome(t, "")
	w := h.Wrap(h.Puppet()...)
	for _, n := range append(slices.Repeat([]int{size}, calls), 10*size) {
		if got := len(w.Call("large", fmt.Sprintf(`{"bytes":%d}`, n)).Text()); got != n {
			t.Fatalf("got %d bytes of %d", got, n)
		}
	}
	w.Close()
	stored := 0
	eachFile(t, h.Dir, func(_ string, text []byte) { stored += len(text) })
	if rows := h.Rows(); len(rows) != calls+1 || rows[0].ResultBytes < size || stored > size/2 {
		t.Errorf("%d rows, the first for %d bytes, take %d bytes", len(rows), rows[0].ResultBytes, stored)
	}
}

func TestWithoutAStoreReadsPassAndChangesAreRefused(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "store: blocked.db")
	if err := os.Mkdir(h.Path("blocked.db"), 0o700); err != nil { // not even root can open that
		t.Fatal(err)
	}
	w := h.Wrap(h.Puppet("-changes", h.Path("changes"))...)
	if a := w.Call("echo", `{}`); !a.OK() {
		t.Errorf("a read: %+v", a)
	}
	if a := w.Call("change", `{"mark":"early"}`); a.Code() != "audit_unavailable" {
		t.Errorf("a change: %+v", a)
	}
	w.Close()
	if _, err := os.Stat(h.Path("changes")); err == nil {
		t.Error("the change ran")
	}

	if err := os.Remove(h.Path("blocked.db")); err != nil {
		t.Fatal(err)
	}
	if rows := h.Rows(); len(rows) != 2 {
		t.Errorf("once the store is back it has %+v", rows)
	}
}

func eachFile(t *testing.T, dir string, visit func(path string, text []byte)) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, _ := os.ReadFile(path) // a journal may go at any moment
			visit(path, text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

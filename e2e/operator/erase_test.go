//go:build unix

package operator

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/testenv"
)

// holding returns the files of the home that have the text, with gzip undone.
func (s site) holding(text string) (names []string) {
	ok(s, filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder, or a segment that has just gone
		if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			content = accesstest.Must(io.ReadAll(unpacked))(s)
		}
		if bytes.Contains(content, []byte(text)) {
			names = append(names, strings.TrimPrefix(path, s.Dir+"/"))
		}
		return nil
	}))
	return names
}

func TestErasedBytesAreInNoFileOfTheHome(t *testing.T) {
	t.Parallel()
	const id, word, other = "k7q2x", "quince", "damson"
	s := newSite(t, "jsonl: calls.jsonl\narchive: archive\ntools: {'*': {bodies: sealed}}\n")
	calls := func(w *rig.Wrapper) {
		for i := range 15 {
			w.Call("echo", fmt.Sprintf(`{"customer_id":%q,"order_id":7,"path":"/jam/%s","colour":%q}`, id, word, strings.Repeat(word+" ", i*i)))
			w.Call("change", fmt.Sprintf(`{"customer_id":"b5","colour":%q}`, other))
		}
	}
	w := s.wrap()
	calls(w)
	w.Close()
	ok(t, os.WriteFile(s.aside("prune.yaml"), []byte("retention: 1ms"), 0o600))
	s.Home.Run("prune", "--config", s.aside("prune.yaml"))
	ok(t, os.WriteFile(s.aside("prune.yaml"), []byte("retention: forever"), 0o600))
	s.Home.Run("prune", "--config", s.aside("prune.yaml"))

	// Another store's journal has the shorter lines of an earlier version, and a torn one.
	old := fmt.Sprintf(`{"id":"01MARRJ8QZ94JHTG1RMSX4199B","workspace":"default","ok":true,"records":["customer:%s"],"arguments":%q}`, id, word)
	ok(t, os.WriteFile(s.Path("journals/0123456789abcdef-gone.00000001.jsonl"), []byte(old+"\n"+old[:len(old)-1]), 0o600))
	w = s.wrap()
	calls(w)
	testenv.Eventually(t, "the rows are stored", func() bool { return len(s.Rows()) == 30 }) // the plan names their other records

	if said := s.fails("erase", "--record", "customer:"+id); !strings.Contains(said, "15 calls in "+s.Path("archive")) || !strings.Contains(said, "order:7") {
		t.Errorf("the plan is:\n%s", said)
	}
	for _, place := range []string{"archive/", "calls.jsonl", "journals/", "decklog.db"} {
		if !slices.ContainsFunc(s.holding(word), func(name string) bool { return strings.HasPrefix(name, place) }) {
			t.Errorf("without --yes, %s has lost the text", place)
		}
	}
	if said := s.Home.Run("erase", "--record", "customer:"+id, "--yes"); !bytes.Contains(said, []byte("Out of reach:\n- Backups")) {
		t.Errorf("erase said:\n%s", said)
	}
	if left := append(s.holding(word), s.holding(id)...); len(left) > 0 {
		t.Errorf("it is still in %v", left)
	}

	s.wantChange(w) // the running wrapper takes the rewritten file for its own
	w.Close()
	s.Home.Run("audit", "verify")
	if entries := slices.DeleteFunc(s.Trail(), func(e rig.Entry) bool { return e.Kind != "erased" }); len(entries) != 1 {
		t.Errorf("the trail has %d erasures", len(entries))
	}
	for filter, want := range map[string]int{"--record order:7": 15, "--record customer:b5": 15, "--grep " + other: 15, "--record customer:" + id: 0} {
		if got := len(rig.Lines[rig.Row](t, s.Home.Run(strings.Fields("export "+filter)...))); got != want {
			t.Errorf("%s finds %d calls, want %d", filter, got, want)
		}
	}
	if copied := rig.Lines[rig.Row](t, accesstest.Must(os.ReadFile(s.Path("calls.jsonl")))(t)); len(copied) != 61 {
		t.Errorf("the jsonl file has %d rows", len(copied))
	}
	if summary := s.Home.Run("summary", s.Path("archive"), "--json"); bytes.Count(summary, []byte(`"calls":15`)) != 2 || !strings.HasPrefix(strings.Join(s.holding(other), " "), "archive/") {
		t.Errorf("the archive has %s", summary)
	}
}

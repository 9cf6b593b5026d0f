//go:build linux

package faults

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
)

func TestJournalsOfAnotherStoreAreMentionedAndCanBeTakenIn(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "store: blocked/decklog.db\n")
	ok(t, os.WriteFile(h.Path("blocked"), nil, 0o600))
	w := h.Wrap(h.Puppet()...)
	w.Call("echo", `{"mark":"stranded"}`)
	ok(t, os.WriteFile(h.Path("other.yaml"), []byte("store: moved.db\n"), 0o600))
	notice := regexp.MustCompile("wait in .* for another store.*`decklog recover ([0-9a-f]{16}) --home .* --config .*other.yaml`")
	said := func(args ...string) string {
		out, _ := h.Command(append([]string{"--config", h.Path("other.yaml")}, args...)...).CombinedOutput()
		return string(out)
	}
	if out := said("recover"); notice.MatchString(out) {
		t.Errorf("a live wrapper's journal counts as stranded: %s", out)
	}
	w.Kill()
	w.Wait()

	var hash string
	for _, command := range [][]string{{"logs"}, append([]string{"run", "--"}, h.Puppet()...), {"export"}, {"audit", "verify"}, {"check"}, {"recover"}} {
		out := said(command...)
		found := notice.FindStringSubmatch(out)
		if found == nil {
			t.Fatalf("%s says %s", command[0], out)
		}
		hash = found[1]
	}
	if out := said("recover", hash); !strings.Contains(out, "Took 1 call into") {
		t.Errorf("recover says %s", out)
	}
	if out := said("export"); !strings.Contains(out, `"stranded"`) || notice.MatchString(out) {
		t.Errorf("export says %s", out)
	}
}

package operator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

const hookPath = "/services/plum-tree"

// newHook sets HOOK for the home's commands, and returns the text of each message.
func newHook(t *testing.T, h *rig.Home) <-chan string {
	texts := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
			t.Error(err)
		}
		texts <- m.Text
	}))
	t.Cleanup(server.Close)
	h.Env = append(h.Env, "HOOK="+server.URL+hookPath)
	return texts
}

func wantNext(t *testing.T, texts <-chan string, prefix string) {
	t.Helper()
	select {
	case text := <-texts:
		if !strings.HasPrefix(text, prefix) {
			t.Fatalf("got %q, want %s", text, prefix)
		}
	case <-time.After(rig.Patience):
		t.Fatalf("no message %s", prefix)
	}
}

func closeAll(t *testing.T, texts <-chan string, wrappers ...*rig.Wrapper) {
	t.Helper()
	for _, w := range wrappers {
		if w.Close(); strings.Contains(w.Stderr.String(), hookPath) {
			t.Errorf("the webhook is in stderr: %s", &w.Stderr)
		}
	}
	if len(texts) > 0 {
		t.Errorf("a message too many: %s", <-texts)
	}
}

func TestSeveralProcessesFireOneAlertOnce(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "rules: []\n")
	texts := newHook(t, h)
	var wrappers []*rig.Wrapper
	for range 4 {
		wrappers = append(wrappers, h.Wrap(h.Puppet()...))
	}
	// The alert arrives by a reload, and counts the calls of all.
	const config = "alerts:\n- {name: failing, error_rate: %s, min_calls: 4, over: %s, webhook: '${HOOK}'}\n"
	configure := func(rate, over string) {
		if err := os.WriteFile(h.Path("decklog.yaml"), fmt.Appendf(nil, config, rate, over), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	configure("50%", "1h")
	for _, w := range wrappers {
		w.Call("fail", `{}`)
	}
	wantNext(t, texts, "[FIRING] failing: 4 of 4 calls (100%) failed in the last 1h, all to fail on puppet.")
	closeAll(t, texts, wrappers...)

	// Other processes, under a shorter window, end what those began.
	configure("50%", "1s")
	a, b := h.Wrap(h.Puppet()...), h.Wrap(h.Puppet()...)
	wantNext(t, texts, "[RESOLVED] failing")
	closeAll(t, texts, a, b)

	h.Run("alerts", "test", "failing")
	wantNext(t, texts, "[TEST] failing")
	if secret := h.Run("alerts", "secret", "failing"); !bytes.HasPrefix(secret, []byte("whsec_")) {
		t.Errorf("got the secret %q", secret)
	}
	err := filepath.WalkDir(h.Dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(hookPath)) { // a folder has no data
			t.Errorf("the webhook is in %s", path)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestStoreThatIsDownFiresOnce(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := rig.NewHome(t, "alerts:\n- {name: storage, unstored: true, webhook: '${HOOK}'}\n")
	texts := newHook(t, h)
	if err := os.Mkdir(h.Path("decklog.db"), 0o700); err != nil {
		t.Fatal(err)
	}
	a, b := h.Wrap(h.Puppet()...), h.Wrap(h.Puppet()...)
	a.Call("echo", `{}`)
	b.Call("echo", `{}`)
	wantNext(t, texts, "[FIRING] storage")
	if err := os.Remove(h.Path("decklog.db")); err != nil {
		t.Fatal(err)
	}
	wantNext(t, texts, "[RESOLVED] storage")
	closeAll(t, texts, a, b)
}

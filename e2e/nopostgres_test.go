package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

func TestTagLeavesThePostgresDriverOut(t *testing.T) {
	testenv.Slow(t) // it compiles the library again
	t.Parallel()
	program := filepath.Join(t.TempDir(), "outside.exe")
	moduleGo(t, testenv.Root(), "build", "-tags=decklog_nopostgres", "-ldflags=-s -w", "-o", program, "./e2e/testdata/outside")
	if modules := moduleGo(t, testenv.Root(), "version", "-m", program); bytes.Contains(modules, []byte("github.com/jackc/")) {
		t.Errorf("the program has\n%s", modules)
	}
	for config, want := range map[string]string{"": "", "store: postgres:///decklog?host=" + t.TempDir(): "build it without the tag decklog_nopostgres"} {
		cmd := exec.Command(program)
		cmd.Env = rig.NewHome(t, config).Env
		if out, err := cmd.CombinedOutput(); (err != nil) != (want != "") || !strings.Contains(string(out), want) {
			t.Errorf("under %q it gave %q, %v", config, out, err)
		}
	}
}

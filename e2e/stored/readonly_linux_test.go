package stored

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
)

func TestAStoredHomeThatCannotBeMigratedIsStillSearched(t *testing.T) {
	h := rig.NewHome(t, "")
	database := accesstest.Must(os.ReadFile(filepath.Join("testdata", "1", "home", "decklog.db")))(t)
	accesstest.Must(0, os.WriteFile(h.Path("decklog.db"), database, 0o400))(t)
	accesstest.Must(0, os.Chmod(h.Dir, 0o500))(t)
	defer os.Chmod(h.Dir, 0o700) //nolint:errcheck // only so that it can be removed

	cmd := h.Command("logs", "--grep", "REFUND")
	if os.Geteuid() == 0 { // as another user in a namespace, root owns the files but is bound by their modes
		as := []syscall.SysProcIDMap{{ContainerID: 1000, Size: 1}}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: as, GidMappings: as}
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Skipf("no user namespace can be made: %v", err)
	}
	if err != nil || !bytes.Contains(out, []byte("as an older version left it")) || !bytes.Contains(out, []byte("approval_pending")) {
		t.Errorf("%v:\n%s", err, out)
	}
}

package operator

import (
	"net/http"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/decklog/decklog/internal/testenv"
)

func TestReadyzFailsWhileChangesCannotBeRecorded(t *testing.T) {
	t.Parallel()
	moveAside := func(name string) func(site, int) func() {
		return func(s site, _ int) func() {
			ok(s, os.Rename(s.Path(name), s.aside(name)))
			return func() { ok(s, os.Rename(s.aside(name), s.Path(name))) }
		}
	}
	for name, spoil := range map[string]func(s site, pid int) (mend func()){
		"locked": func(s site, _ int) func() {
			_, end := s.freeze()
			return end
		},
		"full": func(s site, pid int) func() {
			var usual unix.Rlimit
			ok(s, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
			ok(s, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100, Max: usual.Max}, nil))
			return func() { ok(s, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil)) }
		},
		"moved":    moveAside("decklog.db"),
		"lost key": moveAside("key"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "")
			gateway := s.Serve()
			ready := func() bool { return s.status(gateway.URL()+"/readyz") == http.StatusOK }
			testenv.Eventually(t, "it is ready", ready)
			mend := spoil(s, gateway.Cmd.Process.Pid)
			if ready() {
				t.Error("it is still ready")
			}
			mend()
			testenv.Eventually(t, "it is ready again", ready)
		})
	}
}

func TestReadyzFailsOnAReadOnlyStore(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.Serve().Stop()
	file, err := os.ReadFile(s.Path("decklog.db"))
	ok(t, err)
	file[18] = 3 // a later format's write version: unlike a file's mode, it also stops root
	ok(t, os.WriteFile(s.Path("decklog.db"), file, 0o600))
	if status := s.status(s.Serve().URL() + "/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("got %d", status)
	}
}

func (s site) status(url string) int {
	s.Helper()
	response, err := http.Get(url)
	ok(s, err)
	response.Body.Close()
	return response.StatusCode
}

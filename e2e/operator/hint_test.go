//go:build unix

package operator

import (
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/decklog/decklog/internal/testenv"
)

var hint = regexp.MustCompile("`(decklog [^`]*)`")

// follow runs the last command that text suggests, with more, in a shell that knows nothing of the home.
func (s site) follow(text string, more ...string) string {
	s.Helper()
	found := hint.FindAllStringSubmatch(text, -1)
	if found == nil {
		s.Fatalf("no command in: %s", text)
	}
	line := found[len(found)-1][1]
	cmd := exec.Command("/bin/sh", append([]string{"-c", line + ` "$@"`, "sh"}, more...)...)
	cmd.Dir = s.TempDir()
	cmd.Env = []string{"PATH=" + filepath.Dir(testenv.Build(s, "./cmd/decklog")), "HOME=" + cmd.Dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

package rig

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/testenv"
)

// ToldToRun returns the login command in a message, or "".
func ToldToRun(message string) string {
	return strings.Trim(regexp.MustCompile("`decklog login [^`]*`").FindString(message), "`")
}

// StartLogin types a login command into a shell. The URL of what it returns is the page to sign in at.
func (h *Home) StartLogin(command string) *Server {
	h.t.Helper()
	cmd := exec.Command(testenv.Need(h.t, "sh"), "-c", `PATH="$0:$PATH"; exec `+command, filepath.Dir(testenv.Build(h.t, "./cmd/decklog")))
	cmd.Env = slices.Clone(h.Env)
	return Listen(h.t, cmd)
}

// Login runs a login command to its end, at an issuer that asks the person nothing.
func (h *Home) Login(command string) (stderr string, err error) {
	h.t.Helper()
	login := h.StartLogin(command + " --no-browser")
	if login.URL() != "" {
		response, err := http.Get(login.URL())
		if err != nil {
			return login.Stderr(), err
		}
		response.Body.Close()
	}
	err = login.Cmd.Wait()
	return login.Stderr(), err
}

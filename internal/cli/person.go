package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/decklog/decklog/internal/human"
)

// person is the oauth.Person at this terminal.
type person struct {
	*app
	noBrowser bool
}

func (p person) Visit(address string) {
	if p.noBrowser || openBrowser(address) != nil {
		p.notef("Open this address in a browser, and sign in:")
	} else {
		p.notef("Sign in in your browser. If it has not opened, go to:")
	}
	fmt.Fprintln(p.stdout, human.Printable(address))
	p.notef("If the browser is on another machine, it ends at a page that does not load. Paste that page's address here.")
}

func (p person) Paste(ctx context.Context) (string, error) { return p.readLine(ctx) }

func (p person) Tell(problem string) { p.notef("%s", problem) }

// openBrowser uses no shell, since the address is a server's.
func openBrowser(address string) error {
	argv := []string{"xdg-open", address}
	switch {
	case os.Getenv("BROWSER") != "":
		argv[0] = os.Getenv("BROWSER")
	case runtime.GOOS == "darwin":
		argv[0] = "open"
	case runtime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler", address}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

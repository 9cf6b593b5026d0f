package web

import "github.com/decklog/decklog/internal/home"

// Command is one for the page to suggest. Only someone who signed in by the
// link that this process printed is shown its paths.
func (v *visit) Command(args string) string {
	var hints home.Hints
	if v.gate == nil {
		hints = v.engine.Guard.Hints
	}
	return hints.Command(v.Who.Workspace, args)
}

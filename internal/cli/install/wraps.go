package install

import (
	"github.com/decklog/decklog/internal/door/hook"
	"github.com/decklog/decklog/internal/guard/handover"
)

// Wraps reports whether a coding agent's settings start a server through
// "decklog run". With no name it reports that they start none in another way.
func (w Wrapper) Wraps(agent, project, server string) bool {
	client, _ := hook.Named(agent)
	own, _ := UserFiles(false) // a user with no folder has none
	found := server == ""
	for _, f := range append(own, ProjectFiles(project, own)...) {
		if f.Client != client.Title {
			continue
		}
		text, unread := read(f.Path)
		root, err := parse(f.Path, text)
		if unread != nil || err != nil {
			return false
		}
		for _, e := range entries(root, f.Path, text) {
			if e.project != "" && e.project != project || server != "" && handover.Plain(e.key) != handover.Plain(server) {
				continue
			}
			if found = w.starts(e.argv(), "run"); !found {
				return false
			}
		}
	}
	return found
}

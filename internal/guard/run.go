package guard

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// runHeader is how a caller over HTTP names its run.
	runHeader  = "Decklog-Run"
	maxRunName = 64
	// projectHeader is how it names its project, in place of a root.
	projectHeader = "Decklog-Project"
)

// root is a client's first root.
type root struct{ folder, project string }

// parseRoot reads the answer to a roots/list, and returns nil for any other.
func parseRoot(result []byte) *root {
	for item := range wire.Items(wire.Get(result, "roots")) {
		if folder := agent.RootFolder(wire.String(wire.Get(item, "uri"))); folder != "" {
			return &root{folder, agent.Project(folder)}
		}
	}
	return nil
}

// OverhearRoots learns from a client's response, if that lists its roots. We
// never ask for them ourselves. The session must be this one client's.
func (g *Guard) OverhearRoots(s *Session, c Caller, result []byte) {
	if r := parseRoot(result); r != nil {
		s.root.Store(r)
		g.shareRoot(c, r)
	}
}

func (g *Guard) shareRoot(c Caller, r *root) {
	if c.Run == nil {
		return
	}
	if err := c.Run.SetRoot(r.folder); err != nil {
		g.Log.Warn("the client's other servers will not learn its project", "error", err)
	}
}

// place gives the row its run and project.
func (f *Flight) place() {
	f.root = f.Session.root.Load()
	for _, answer := range wire.Members(f.InputResponses) { // how a modern client gives its roots
		if r := parseRoot(answer); r != nil {
			f.root = r
			f.guard.shareRoot(f.Caller, r)
		}
	}
	if run := f.Caller.Run; run != nil {
		f.row.RunID, f.row.Project = run.ID, run.Project()
		return
	}
	if f.root != nil {
		f.row.Project = f.root.project
	}
	if folder := f.Header.Get(projectHeader); meaning.IsAbs(folder) {
		f.row.Project = agent.Project(agent.RootFolder("file:///" + strings.TrimPrefix(folder, "/")))
	} else if folder != "" {
		f.Fault = cmp.Or(f.Fault, &wire.Fault{Code: wire.CodeInvalidRequest, Reason: "the " + projectHeader + " header is a folder's absolute path"})
	}
	f.row.RunID = f.Session.id
	switch name := f.Header.Get(runHeader); {
	case name == "":
	case len(name) > maxRunName || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._:-") != "":
		f.Fault = cmp.Or(f.Fault, &wire.Fault{Code: wire.CodeInvalidRequest, Reason: "the " + runHeader + " header is up to 64 letters, digits and . _ : -"})
	default:
		// No name holds an @ and no session's id does, so this is nobody else's run.
		f.row.RunID = f.guard.Keys.StorableName(name) + "@" + cmp.Or(f.Caller.KeyID, "anonymous")
	}
}

// base says where the server is taken to read relative paths from, if it sees our files.
func (f *Flight) base() meaning.Base {
	if f.Server.Folder == "" {
		return meaning.Base{}
	}
	b := meaning.Base{Dir: f.Server.Folder, Home: userHome()}
	if f.root != nil {
		b.Dir = f.root.folder
	}
	return b
}

// projectFolder is the row's project, but for a mask in it, as of an address in a cloud drive's name.
func (f *Flight) projectFolder() string {
	if strings.Contains(f.row.Project, "[") {
		for dir := agent.RealPath(f.base().Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if agent.Project(dir) == f.row.Project {
				return dir
			}
		}
	}
	return f.row.Project
}

var userHome = sync.OnceValue(func() string {
	home, _ := os.UserHomeDir() // without one, a path under ~ gives no record
	return home
})

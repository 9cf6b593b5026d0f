// Package agent tells which run of an agent this process serves, and in which
// project. The processes of one client agree on both without a daemon.
package agent

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
)

const (
	maxID = 128 // bytes
	// rootFileTTL is how long a busy process goes without reading the shared root again.
	rootFileTTL = 20 * time.Millisecond
	// rootFileAge is when a file that a killed process left is removed.
	rootFileAge = 30 * 24 * time.Hour
)

// Run is the run of the client that started this process. It is safe for concurrent use.
type Run struct {
	ID  string
	Dir string // our working folder

	// A client tells its roots only to a server that asks. The process that
	// overhears them leaves the first in this file, for the client's others.
	rootFile string
	home     string
	named    bool // the user named the project, which no root then changes

	mu      sync.Mutex // guards the rest
	project string
	root    string
	readAt  time.Time
	wrote   bool
}

// Join finds the run: the one that DECKLOG_RUN names, or else that of the
// nearest process above us which is not a launcher.
func Join(h home.Home) (*Run, error) {
	dir, _ := os.Getwd() // a folder that has been deleted is no project
	return JoinIn(h, dir)
}

// JoinIn is Join for a process that is told where its client works.
func JoinIn(h home.Home, dir string) (*Run, error) {
	named := strings.TrimSpace(os.Getenv("DECKLOG_RUN"))
	if len(named) > maxID || human.Printable(named) != named {
		return nil, fmt.Errorf("DECKLOG_RUN: a run's id is up to %d bytes of printable text", maxID)
	}
	client := ownClient().identity
	if client == "" { // this system tells nothing of its processes
		client = fmt.Sprint(os.Getpid(), time.Now().UnixNano())
	}
	r := &Run{ID: cmp.Or(named, digest(client)), Dir: dir, home: h.Dir, project: Project(WorkTree(RealPath(dir)))}
	if folder := strings.TrimSpace(os.Getenv("DECKLOG_PROJECT")); folder != "" {
		if !filepath.IsAbs(folder) || !isFolder(folder) {
			return nil, errors.New("DECKLOG_PROJECT: give the absolute path of a folder that exists")
		}
		r.project, r.named = Project(RealPath(filepath.Clean(folder))), true
	}
	r.rootFile = filepath.Join(h.Dir, "roots", digest(client, r.ID, dir))
	return r, nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// Project returns the run's project as a row has it, or "".
func (r *Run) Project() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.wrote && time.Since(r.readAt) > rootFileTTL {
		root, _ := os.ReadFile(r.rootFile) // mostly there is none
		r.readAt = time.Now()
		r.setRoot(string(root))
	}
	return r.project
}

func (r *Run) setRoot(root string) {
	if root == "" || root == r.root {
		return
	}
	r.root = root
	if !r.named {
		r.project = Project(RealPath(root))
	}
}

// SetRoot makes the client's first root the project. After an error it is so
// for this process alone.
func (r *Run) SetRoot(root string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wrote && root == r.root {
		return nil
	}
	r.setRoot(root)
	r.wrote = true
	return leaveNote(r.rootFile, root)
}

// Continue calls inherit with the run that last had a conversation, if that was
// another, and then notes that this one has it.
func (r *Run) Continue(conversation string, inherit func(earlier string) error) error {
	file := filepath.Join(r.home, "conversations", digest(conversation))
	earlier, _ := os.ReadFile(file) // a new conversation has none
	if string(earlier) == r.ID {
		return nil
	}
	if len(earlier) > 0 {
		if err := inherit(string(earlier)); err != nil {
			return err
		}
	}
	return leaveNote(file, r.ID)
}

func leaveNote(file, text string) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	removeOld(dir)
	return home.Replace(file, []byte(text))
}

func removeOld(dir string) {
	entries, _ := os.ReadDir(dir) // the next run tries again
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > rootFileAge {
			os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

// Leave takes back the root that this process shared. Those who read it keep it.
func (r *Run) Leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wrote {
		os.Remove(r.rootFile)
	}
}

package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
)

// The mark of a read that goes on while the database cannot be written waits in
// the home, in a file of its own. There it restricts, and grants nothing.

type localMark struct {
	Workspace string
	policy.Mark
	path string
}

// errShared refuses what a home would keep from the other nodes that need it.
var errShared = errors.New("the database cannot be written, and other nodes would not see this call's amount or mark")

func (l *localCounts) marksDir() string {
	return strings.TrimSuffix(l.path("", "marks"), localSuffix)
}

// MarkLocally keeps marks when Admit cannot.
func (s *Store) MarkLocally(workspace string, marks []policy.Mark) error {
	for _, m := range marks {
		if s.local.dir == "" || s.dialect == postgres && m.Holder.Run() == "" {
			return errShared
		}
		m.Succeeded = false
		data, err := json.Marshal(localMark{Workspace: workspace, Mark: m})
		if err == nil {
			_ = os.Mkdir(s.local.dir, 0o700) // Replace tells
			name := filepath.Base(s.local.path(workspace, m.Name+" "+string(m.Holder)))
			err = home.Replace(filepath.Join(s.local.marksDir(), name), data)
		}
		if err != nil {
			return during("keep a mark in the home", err)
		}
	}
	return nil
}

func (l *localCounts) marks() (marks []localMark, err error) {
	if l.dir == "" {
		return nil, nil
	}
	files, err := os.ReadDir(l.marksDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		m := localMark{path: filepath.Join(l.marksDir(), file.Name())}
		if filepath.Ext(m.path) != localSuffix {
			continue
		}
		data, err := os.ReadFile(m.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if json.Unmarshal(data, &m) == nil { // or else it was stored meanwhile, or lost with the power
			marks = append(marks, m)
		}
	}
	return marks, nil
}

// StoreLocalMarks moves the home's marks into the database.
func (s *Store) StoreLocalMarks(ctx context.Context) error {
	kept, err := s.local.marks()
	for i := 0; i < len(kept) && err == nil; i++ {
		m := kept[i]
		err = s.control(ctx, m.Workspace, synced, func(t *tx) error {
			if _, err := os.Stat(m.path); err != nil {
				return nil // another process was quicker, and a person may have cleared the mark since
			}
			return setMarks(ctx, t, m.Workspace, []policy.Mark{m.Mark})
		})
		if err == nil {
			_ = os.Remove(m.path) // or else it is stored again
		}
	}
	return during("store the home's marks", err)
}

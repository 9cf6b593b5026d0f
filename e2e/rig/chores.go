package rig

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// HoldChores waits for the end of the process that a hook starts for chores, which
// outlives the hook. One that has yet to begin does nothing.
func (h *Home) HoldChores() (release func()) {
	h.t.Helper()
	paths, _ := filepath.Glob(h.Path("hooks/chores-*.lock")) // the pattern is good
	var locks []*flock.Flock
	for _, path := range paths {
		os.Remove(strings.TrimSuffix(path, ".lock")) // which ends its wait for alerts and sinks
		lock := flock.New(path)
		if err := lock.Lock(); err != nil {
			h.t.Error(err)
		}
		locks = append(locks, lock)
	}
	return func() {
		for _, lock := range locks {
			lock.Close()
		}
	}
}

// endChores leaves no process that could write while the home is removed.
func (h *Home) endChores() {
	defer h.HoldChores()()
	_ = os.Rename(h.Path("hooks"), h.Path("hooks.ended")) // if any, and at once: a latecomer would make a new lock there
}

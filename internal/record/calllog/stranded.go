package calllog

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/human"
)

// Stranded is the rows that ended processes left for another store: perhaps for
// this one, under the address that it had then.
type Stranded struct {
	Store   string // the hash that starts the journals' names
	Bytes   int64
	Written time.Time // last

	journals string
}

// FindStranded looks in a home's journals. What it cannot read, Recover reports.
func FindStranded(journals, storeID string) (all []Stranded) {
	names, _ := listJournals(journals, "")
	for _, name := range slices.Sorted(maps.Keys(names)) {
		store, _, _ := strings.Cut(filepath.Base(name), "-")
		if store+"-" == storePrefix(journals, storeID) || hasOwner(name) {
			continue
		}
		for _, path := range names[name] {
			info, err := os.Stat(path)
			if err != nil || info.Size() == 0 {
				continue
			}
			if len(all) == 0 || all[len(all)-1].Store != store {
				all = append(all, Stranded{Store: store, journals: journals})
			}
			s := &all[len(all)-1]
			s.Bytes += info.Size()
			if info.ModTime().After(s.Written) {
				s.Written = info.ModTime()
			}
		}
	}
	return all
}

// LiveElsewhere counts the running processes that journal in this folder for
// another store than storeID. It creates nothing.
func LiveElsewhere(journals, storeID string) (processes int) {
	names, _ := listJournals(journals, "") // a folder that cannot be read shows none
	ours := storePrefix(journals, storeID)
	for name := range names {
		if !strings.HasPrefix(filepath.Base(name), ours) && hasOwner(name) {
			processes++
		}
	}
	return processes
}

func hasOwner(name string) bool {
	if _, err := os.Stat(name + lockSuffix); err != nil { // locking would make it
		return false
	}
	lock := journalLock(name)
	defer lock.Close()
	dead, err := lock.TryRLock()
	return !dead && err == nil
}

// Notice tells a person of the rows, and how to get them in.
func (s Stranded) Notice(hints home.Hints) string {
	return fmt.Sprintf("%s of calls, the last from %s, wait in %s for another store. "+
		"`decklog logs` with that store's configuration takes them in. If they belong in this store, as after a move, run `%s`",
		human.Bytes(s.Bytes), s.Written.Format(time.DateTime), s.journals, hints.Command("", "recover "+home.Quote(s.Store)))
}

// Recover is like the function, but into a store of the caller's choice.
func (s Stranded) Recover(ctx context.Context, store Store) (rows int, err error) {
	return recoverAll(ctx, s.journals, s.Store+"-", timedStore{store, backgroundTimeout})
}

package audit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/decklog/decklog/internal/home"
)

// Keep is what a home remembers of one chain, where no restore of the store
// reaches: its newest anchor, and a head that it has had since. A head costs
// no reading or signing, so it can be noted on a call's path.
type Keep struct{ path string }

// KeepOf names the files of a workspace in a store.
func KeepOf(h home.Home, storeID, workspace string) Keep {
	if storeID == h.Database() {
		storeID = "" // which moves with the home
	}
	sum := sha256.Sum256([]byte(storeID + "\x00" + workspace))
	return Keep{filepath.Join(h.Dir, "checkpoints", fmt.Sprintf("%x", sum[:12]))}
}

// Kept is the newest anchor, and why the chain no longer extends it, if it does not.
type Kept struct {
	Anchor
	Break string `json:"break,omitempty"`
}

// Load reports whether anything was kept.
func (k Keep) Load() (Kept, bool, error) {
	kept, found, err := readKept[Kept](k.path + ".json")
	if !kept.Damaged && !(&tree{size: kept.Head.Size, peaks: kept.Peaks}).valid() {
		return Kept{}, false, err
	}
	return kept, found, err
}

// Save must be called under the store's lock on the chain.
func (k Keep) Save(kept Kept) error { return writeKept(k.path+".json", kept) }

// SaveLost keeps a checkpoint that the chain no longer extends, as the record of the gap.
func (k Keep) SaveLost(a Anchor) error {
	if a.Note == "" {
		return nil
	}
	return home.Replace(fmt.Sprintf("%s.lost-%d-%d.txt", k.path, a.Head.Size, a.Epoch), []byte(a.Note))
}

// Head is the last that was noted, or the zero value.
func (k Keep) Head() (Head, error) {
	head, _, err := readKept[Head](k.path + ".head")
	return head, err
}

// NoteHead replaces the noted head by what next makes of it, one process at a time.
func (k Keep) NoteHead(ctx context.Context, next func(Head) (Head, error)) error {
	_ = os.Mkdir(filepath.Dir(k.path), 0o700) // the lock fails without it
	lock := flock.New(k.path+".lock", flock.SetPermissions(0o600))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	old, err := k.Head()
	if err != nil {
		return err
	}
	head, err := next(old)
	if err != nil || head == old {
		return err
	}
	return writeKept(k.path+".head", head)
}

// ForgetHead is for a head that the chain is known to have lost.
func (k Keep) ForgetHead() { _ = os.Remove(k.path + ".head") } // there may be none

// readKept takes a file that a power cut has emptied for none.
func readKept[T any](path string) (value T, found bool, err error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return value, false, fmt.Errorf("read the kept checkpoint: %w", err)
	}
	if json.Unmarshal(text, &value) != nil {
		return *new(T), false, nil
	}
	return value, true, nil
}

func writeKept[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = home.Replace(path, text)
	}
	if err != nil {
		return fmt.Errorf("keep a checkpoint: %w", err)
	}
	return nil
}

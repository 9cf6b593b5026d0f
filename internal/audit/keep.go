package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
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

// Load takes a file that a power cut has emptied for none.
func (k Keep) Load() (kept Kept, found bool, err error) {
	text, err := k.read(".json")
	if json.Unmarshal(text, &kept) != nil || !kept.Damaged && !(&tree{size: kept.Head.Size, peaks: kept.Peaks}).valid() {
		return Kept{}, false, err
	}
	return kept, true, nil
}

// Save must be called under the store's lock on the chain.
func (k Keep) Save(kept Kept) error {
	text, err := json.Marshal(kept)
	if err == nil {
		err = home.Replace(k.path+".json", text)
	}
	if err != nil {
		return fmt.Errorf("keep a checkpoint: %w", err)
	}
	return nil
}

// SaveLost keeps a checkpoint that the chain no longer extends, as the record of the gap.
func (k Keep) SaveLost(a Anchor) error {
	if a.Note == "" {
		return nil
	}
	return home.Replace(fmt.Sprintf("%s.lost-%d-%d.txt", k.path, a.Head.Size, a.Epoch), []byte(a.Note))
}

// Head is the last that was noted, or the zero value.
func (k Keep) Head() (Head, error) {
	record, err := k.read(".head")
	var head Head
	if _, short := binary.Decode(record, binary.BigEndian, &head); short != nil || !bytes.Equal(record, headRecord(head)) {
		return Head{}, err
	}
	return head, nil
}

// headRecord is written in place, since a rename over a file makes ext4 flush it.
// Its checksum shows a reader who came in the middle.
func headRecord(h Head) []byte {
	record := append(binary.BigEndian.AppendUint64(nil, uint64(h.Size)), h.Hash[:]...)
	return binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record))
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
	f, err := os.OpenFile(k.path+".head", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(headRecord(head))
	return errors.Join(err, f.Close())
}

// ForgetHead is for a head that the chain is known to have lost.
func (k Keep) ForgetHead() { _ = os.Remove(k.path + ".head") } // there may be none

// read returns nothing for a file that is not there.
func (k Keep) read(suffix string) ([]byte, error) {
	text, err := os.ReadFile(k.path + suffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the kept checkpoint: %w", err)
	}
	return text, nil
}

package store

import (
	"errors"
	"testing"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestAStoreServesOneKeyFile(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		told := 0
		withNewKey := func(refused func(error)) *Store {
			key, err := home.Home{Dir: t.TempDir()}.Key("")
			if err != nil {
				t.Fatal(err)
			}
			s := open(t, location)
			s.RequireKey(key, home.Hints{}, refused)
			return s
		}
		first, other := withNewKey(func(error) {}), withNewKey(func(error) { told++ })
		if err := first.Usable(t.Context()); err != nil {
			t.Fatal(err)
		}
		_, readErr := other.LiveKeys(t.Context())
		writeErr := storetest.Append(t.Context(), other, "default")
		if !errors.Is(readErr, ErrOtherKeyFile) || !errors.Is(writeErr, ErrOtherKeyFile) || told != 1 {
			t.Errorf("a read gave %v and a write %v; told %d times", readErr, writeErr, told)
		}
		insert(t, other, rowAt(epoch))

		if old, err := other.ReplaceKeyFile(t.Context(), other.key.Key, "ops"); old != first.key.Fingerprint() || err != nil {
			t.Errorf("replaced %q: %v", old, err)
		}
		if err := storetest.Append(t.Context(), other, "default"); err != nil {
			t.Error(err)
		}
		if err := storetest.Append(t.Context(), first, "default"); !errors.Is(err, ErrOtherKeyFile) {
			t.Errorf("a node that still runs with the old key got %v", err)
		}
	})
}

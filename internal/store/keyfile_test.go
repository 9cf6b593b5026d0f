package store

import (
	"errors"
	"testing"

	"github.com/decklog/decklog/internal/store/storetest"
)

func TestPostgresServesOneKeyFile(t *testing.T) {
	location, told := storetest.Postgres(t), 0
	first, other := open(t, location), open(t, location)
	first.RequireKeyFile("aa", func(err error) { t.Error(err) })
	other.RequireKeyFile("bb", func(error) { told++ })
	if err := first.Usable(t.Context()); err != nil {
		t.Fatal(err)
	}
	_, readErr := other.LiveKeys(t.Context())
	writeErr := storetest.Append(t.Context(), other, "default")
	if !errors.Is(readErr, ErrOtherKeyFile) || !errors.Is(writeErr, ErrOtherKeyFile) || told != 1 {
		t.Errorf("a read gave %v and a write %v; told %d times", readErr, writeErr, told)
	}
	if old, err := first.ReplaceKeyFile(t.Context(), "bb"); old != "aa" || err != nil {
		t.Errorf("replaced %q: %v", old, err)
	}
	if err := other.Usable(t.Context()); err != nil {
		t.Error(err)
	}
}

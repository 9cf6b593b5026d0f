package home

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestRacersShareOneKey(t *testing.T) {
	h := Home{Dir: t.TempDir()}
	keys := make([]Key, 12)
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			var err error
			if keys[i], err = h.Key(""); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, k := range keys {
		if !bytes.Equal(k.Derive("a"), keys[0].Derive("a")) {
			t.Fatal("two racers hold different keys")
		}
	}
	if bytes.Equal(keys[0].Derive("a"), keys[0].Derive("b")) {
		t.Error("two purposes share a key")
	}
}

func TestShortKeyFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte("short"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadKey(path); err == nil || !strings.Contains(err.Error(), "from 32") {
		t.Errorf("got %v, want an error that gives the least size", err)
	}
}

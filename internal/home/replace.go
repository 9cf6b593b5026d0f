package home

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace writes a private file in a folder of the home, so that a reader sees
// all of it or none. It does not sync.
func Replace(path string, data []byte) error {
	_ = os.Mkdir(filepath.Dir(path), 0o700) // but never a home that has been deleted
	draft, err := os.CreateTemp(filepath.Dir(path), "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

package guard

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
)

// The home keeps a copy of the names and pins that the store has given, for a
// process that starts while the store is out of reach. A copy that is missing
// or damaged is one that says nothing.

// copyPath names a copy without revealing what it is about.
func (g *Guard) copyPath(kind, about string) string {
	return filepath.Join(g.Copies, kind+"-"+string(g.Keys.Bytes("copy", []byte(g.Store.ID()), []byte(about))[:32])+".json")
}

func readCopy[T any](path string) (none T) {
	var value T
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &value) != nil {
		return none
	}
	return value
}

// writeCopy removes a copy that it cannot bring up to date.
func writeCopy[T any](path string, value T) {
	data, err := json.Marshal(value)
	if err != nil || replace(path, data) != nil {
		_ = os.Remove(path)
	}
}

func replace(path string, data []byte) error {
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

package guard

import (
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/home"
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
	if err != nil || home.Replace(path, data) != nil {
		_ = os.Remove(path)
	}
}

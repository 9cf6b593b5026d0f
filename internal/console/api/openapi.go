package api

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/decklog/decklog/internal/console/logtools"
)

//go:embed openapi.yaml
var documentYAML []byte

var document = sync.OnceValues(func() ([]byte, error) {
	var tree any
	err := yaml.Unmarshal(documentYAML, &tree)
	return logtools.Encode(tree, err)
})

// serveDocument needs no credential: it is the same for everyone.
func serveDocument(w http.ResponseWriter, _ *http.Request) {
	body, err := document()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	_, _ = w.Write(body) // the caller has gone
}

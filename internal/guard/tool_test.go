package guard

import (
	"runtime"
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/testenv"
	"github.com/decklog/decklog/internal/wire"
)

func TestListsShareADefinitionUntilNoneHasIt(t *testing.T) {
	g := New(Parts{Keys: audit.NewKeys(home.Key{}), Sealer: definition.NewSealer(home.Key{})}, Settings{})
	defined := func(definition string) *tool {
		page, _ := wire.ParseToolPage([]byte(`{"tools":[` + definition + `]}`))
		return g.toolsOf(page)[0]
	}
	first := defined(`{"name":"a","inputSchema":{}}`)
	if defined(`{"name":"a","inputSchema":{}}`) != first || defined(`{"name":"a","inputSchema":{"required":["b"]}}`) == first {
		t.Error("a tool is not shared by exactly those lists that define it alike")
	}
	padded, plain := defined(`{"name":"b","inputSchema":{`+strings.Repeat(" ", 1<<20)+`}}`), defined(`{"name":"b","inputSchema":{}}`)
	if _, err := plain.input(); err != nil || plain.Hash != padded.Hash {
		t.Errorf("beside a spelling that is too long: %v, and hashes %s and %s", err, plain.Hash, padded.Hash)
	}
	testenv.Eventually(t, "no definition is kept", func() bool {
		runtime.GC()
		g.definitions.mu.Lock()
		defer g.definitions.mu.Unlock()
		return len(g.definitions.tools) == 0
	})
}

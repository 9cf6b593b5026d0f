package guard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/schema"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// tool is one definition of a tool. It never changes, and all lists that
// have the definition share one *tool.
type tool struct {
	admission.Definition // its Name is the tool's as it may be stored

	name      string
	annotated bool
	openWorld bool
	headers   []wire.HeaderParam

	// The schemas compile on first use. They are nil if the tool has none.
	input, output func() (*schema.Schema, error)
}

// toolsOf gives one tool for each name. Nobody knows which of several
// definitions of a name the agent reads, so together they make one.
func (g *Guard) toolsOf(page wire.ToolPage) []*tool {
	byName := make(map[string][]wire.Tool, len(page.Tools))
	for _, def := range page.Tools {
		byName[def.Name] = append(byName[def.Name], def)
	}
	tools := make([]*tool, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		defs := byName[name]
		def, effects := defs[len(defs)-1], call.EffectSet(0)
		var texts [][]byte
		for _, d := range defs {
			texts, effects, def.Declared = append(texts, d.Raw), effects|d.Effect.Set(), def.Declared || d.Declared
		}
		slices.SortFunc(texts, bytes.Compare)
		if texts = slices.CompactFunc(texts, bytes.Equal); len(texts) > 1 {
			def.Raw, def.Effect = wire.Batch(texts), effects.Heaviest()
		}
		tools = append(tools, g.toolOf(def, effects&^def.Effect.Set()))
	}
	return tools
}

// toolOf keeps a gateway's thousands of sessions from each holding, and
// compiling, the same schemas.
func (g *Guard) toolOf(def wire.Tool, others call.EffectSet) *tool {
	key := spelling(sha256.Sum256(def.Raw))
	if t := g.definitions.find(key); t != nil {
		return t
	}
	defer g.throttle(toolLists, Caller{}, def.Raw)()
	t := &tool{name: def.Name, annotated: def.Annotated, openWorld: def.OpenWorld, headers: wire.HeaderParams(def.InputSchema)}
	t.Name, t.Effect, t.Others, t.Declared = redact.Label(def.Name), def.Effect, others, def.Declared
	t.Hash, t.Normal, t.Sealed = g.Sealer.Seal(def.Raw)
	t.input, t.output = g.lazySchema(t, def.InputSchema), g.lazySchema(t, def.OutputSchema)
	return g.definitions.keep(key, t)
}

// spelling names a definition's very bytes, since the limits on a schema go by them.
type spelling [sha256.Size]byte

// definitions finds each tool for as long as some list has it.
type definitions struct {
	mu    sync.Mutex // guards tools
	tools map[spelling]weak.Pointer[tool]
}

func (d *definitions) find(key spelling) *tool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tools[key].Value()
}

// keep returns t, or the tool that another list has added meanwhile.
func (d *definitions) keep(key spelling, t *tool) *tool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if first := d.tools[key].Value(); first != nil {
		return first
	}
	d.tools[key] = weak.Make(t)
	runtime.AddCleanup(t, d.forget, key)
	return t
}

func (d *definitions) forget(key spelling) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tools[key].Value() == nil { // it may have been listed again since
		delete(d.tools, key)
	}
}

func (g *Guard) lazySchema(t *tool, raw []byte) func() (*schema.Schema, error) {
	if raw == nil {
		return nil
	}
	raw = bytes.Clone(raw) // so as not to hold the whole list
	return sync.OnceValues(func() (*schema.Schema, error) {
		s, err := schema.Compile(raw)
		if err != nil {
			g.Log.Warn("a tool's schema cannot be used in full, so its calls are not checked in full", "tool", t.Name, "error", redact.Text(err.Error()))
		}
		return s, err
	})
}

// toolList is what a server listed. It never changes; nil is no list at all.
type toolList struct {
	tools    map[string]*tool
	complete bool      // every page was read, so a tool that is missing is unknown
	asOf     time.Time // when it was asked for
	expires  time.Time
}

func (l *toolList) find(name string) *tool {
	if l == nil {
		return nil
	}
	return l.tools[name]
}

func (l *toolList) sorted() []*tool {
	return slices.SortedFunc(maps.Values(l.tools), func(a, b *tool) int { return cmp.Compare(a.name, b.name) })
}

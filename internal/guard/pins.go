package guard

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
)

// After the store has failed to answer, no read asks it for this long.
const readPinRetry = 10 * time.Second

// pin is what a call needs to know of its tool's past. The zero value is no pin.
type pin struct {
	Hash     audit.Digest   `json:"hash"`
	Normal   audit.Digest   `json:"normal"`
	Effects  call.EffectSet `json:"effects"`  // of the pinned definition and the latest
	Declared bool           `json:"declared"` // either may call itself destructive
	Changed  bool           `json:"changed"`  // the latest has yet to be accepted

	stored bool // the store has said so, and not only the home's copy
}

func pinOf(t admission.Tool) pin {
	pinned := admission.Definition(t.Pinned)
	p := pin{Hash: pinned.Hash, Normal: pinned.Normal, Effects: pinned.Effects(), Declared: pinned.MayBeDeclared()}
	if t.Changed() {
		p.Effects, p.Declared, p.Changed = t.Effects(), p.Declared || t.Seen.MayBeDeclared(), true
	}
	return p
}

func (p pin) exists() bool { return p.Effects != 0 }

// fits reports whether t is the pinned definition, and no other has been seen since.
func (p pin) fits(t *tool) bool {
	return t != nil && !p.Changed && t.Same(admission.Definition{Hash: p.Hash, Normal: p.Normal})
}

// pins caches the pins of one server, so that a new definition meets the old
// pin with the store down.
type pins struct {
	mu       sync.Mutex // guards the rest
	server   string
	of       map[string]pin // by the tool's name as it may be stored
	failedAt time.Time
}

// lockPins returns the cache, locked. It starts from the home's copy.
func (s *Server) lockPins(server string) *pins {
	p := &s.pins
	p.mu.Lock()
	if p.of == nil || p.server != server || len(p.of) > 2*maxTools {
		p.server, p.of = server, map[string]pin{}
		maps.Copy(p.of, readCopy[map[string]pin](s.pinsCopy(server)))
	}
	return p
}

func (s *Server) pinsCopy(server string) string {
	return s.guard.copyPath("pins", s.Workspace+"\x00"+server)
}

// cachedPin also reports whether the store has lately failed.
func (s *Server) cachedPin(name string) (found pin, resting bool) {
	p := s.lockPins(s.Name())
	defer p.mu.Unlock()
	return p.of[name], time.Since(p.failedAt) < readPinRetry
}

// see shows definitions to the store, which pins those that are new to it, and
// caches the pins. A store that can only be read gives pins along with its error.
func (s *Server) see(ctx context.Context, tools []*tool) (found []admission.Tool, err error) {
	definitions := make([]admission.Definition, len(tools))
	for i, t := range tools {
		definitions[i] = t.Definition
	}
	err = s.settleName(ctx)
	server := s.Name()
	if err == nil {
		found, err = s.guard.Store.SeeTools(ctx, s.Workspace, server, definitions)
	}
	learned := make(map[string]pin, len(found))
	for i, state := range found {
		p, t := pinOf(state), tools[i]
		p.stored = err == nil || !p.fits(t) // a first pin may not have been saved
		if p.Hash == t.Hash && p.Normal == t.Normal {
			p.Hash, p.Normal = t.Hash, t.Normal // equal, but shared between sessions
		}
		learned[t.Name] = p
	}
	s.cachePins(ctx, server, learned, err)
	return found, err
}

// lookUp reads the pin of a tool that is not listed.
func (s *Server) lookUp(ctx context.Context, name string) (found pin, err error) {
	var state admission.Tool
	err = s.settleName(ctx)
	server := s.Name()
	if err == nil {
		state, err = s.guard.Store.Tool(ctx, s.Workspace, server, name)
	}
	learned := map[string]pin{}
	if state.Pinned.Hash != "" {
		found = pinOf(state)
		found.stored = true
		learned[name] = found
	}
	s.cachePins(ctx, server, learned, err)
	return found, err
}

// cachePins takes in the store's answer, and adds what is news to the home's copy.
func (s *Server) cachePins(ctx context.Context, server string, learned map[string]pin, err error) {
	p := s.lockPins(server)
	defer p.mu.Unlock()
	if err == nil {
		p.failedAt = time.Time{}
	} else if !errors.Is(ctx.Err(), context.Canceled) {
		p.failedAt = time.Now()
	}
	news := map[string]pin{}
	for name, found := range learned {
		old := p.of[name]
		found.stored = found.stored || old.stored && old.Hash == found.Hash
		if old.stored = found.stored; old != found && found.Hash != "" {
			news[name] = found
		}
		p.of[name] = found
	}
	if len(news) == 0 {
		return
	}
	s.guard.copying.Lock()
	defer s.guard.copying.Unlock()
	path, all := s.pinsCopy(server), map[string]pin{}
	if old := readCopy[map[string]pin](path); len(old) < maxTools {
		maps.Copy(all, old) // another session may see other tools
	}
	maps.Copy(all, news)
	writeCopy(path, all)
}

// review pins a new list, and tells the operator what to know about it.
func (s *Server) review(ctx context.Context, list *toolList) {
	tools := list.sorted()
	found, _ := s.see(ctx, tools) // after a failure each call asks for itself
	server, rules, unannotated := s.Name(), s.guard.Settings().Policy, 0
	for i, state := range found {
		if !pinOf(state).fits(tools[i]) {
			s.guard.Log.Warn("a tool's definition has changed; review it with `"+s.guard.Hints.Command(s.Workspace, "tools list")+
				"`, then run `"+s.guard.Hints.Command(s.Workspace, "tools pin")+"`", "server", server, "tool", tools[i].Name)
		}
	}
	for _, t := range tools {
		if !t.annotated && rules.Tool(server, t.name).Effect == "" {
			unannotated++
		}
	}
	if unannotated > 0 {
		if _, said := s.guard.advised.LoadOrStore(server, true); !said {
			s.guard.Log.Info("tools without annotations count as destructive; give their effects under tools: in the configuration",
				"server", server, "count", unannotated)
		}
	}
}

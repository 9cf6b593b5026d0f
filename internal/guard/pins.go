package guard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
)

const (
	// A read waits this long to learn its tool's pin, and not again for a while
	// if the store did not answer: recording never fails or stalls a read.
	readPinWait  = time.Second
	readPinRetry = 10 * time.Second
)

var errPinsUnknown = errors.New("the store did not give the pinned tools")

// pins caches the pinned definition of each tool of one server.
type pins struct {
	mu       sync.Mutex               // guards the rest
	of       map[string]admission.Pin // by label, so that a new definition meets the old pin with the store down
	failedAt time.Time
}

// unchanged holds a tool to its pinned definition.
func (f *Flight) unchanged(ctx context.Context, list *toolList) *refusal {
	pin, err := f.pin(ctx, list)
	switch {
	case err != nil && f.effect().Changes():
		return f.unavailable(ctx, err)
	case err != nil || pin.Hash == f.tool.hash:
		return nil
	}
	if f.facts.Effect == "" { // a changed tool cannot talk its own effect down
		f.row.Effect = call.Heavier(f.row.Effect, pin.Effect)
		f.declared = f.declared || pin.Effect == call.Destructive && f.tool.effect != call.Destructive
	}
	if f.settings.Config.RefuseChangedTools {
		return toolChanged()
	}
	f.warn(call.ToolChanged)
	return nil
}

// pin returns a tool's pinned definition. A tool that differs from it is looked
// up every time, so that "tools pin" takes effect at once.
func (f *Flight) pin(ctx context.Context, list *toolList) (admission.Pin, error) {
	s, t, change := f.Server, f.tool, f.effect().Changes()
	s.pins.mu.Lock()
	pin, known := s.pins.of[t.label]
	resting := time.Since(s.pins.failedAt) < readPinRetry
	s.pins.mu.Unlock()
	switch {
	case known && (pin.Hash == t.hash || resting):
		return pin, nil
	case resting && !change:
		return pin, errPinsUnknown
	case resting:
		f.waiting(ForLong)
	}
	wait, tools := readPinWait, []*tool{t}
	if change {
		wait = storeWait
	}
	if !known { // after a failure no read asks for a while, so learn them all
		tools = append(tools, slices.DeleteFunc(list.sorted(), func(other *tool) bool { return other == t })...)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	found, err := s.see(ctx, tools)
	switch {
	case err == nil, found != nil && found[0].Hash != t.hash:
		return found[0], nil
	case known:
		return pin, nil
	}
	return pin, err
}

// see shows definitions to the store, which pins those that are new to it. A
// store that can only be read gives pins along with its error.
func (s *Server) see(ctx context.Context, tools []*tool) ([]admission.Pin, error) {
	definitions := make([]admission.Definition, len(tools))
	for i, t := range tools {
		definitions[i] = admission.Definition{Name: t.label, Hash: t.hash, Effect: t.effect}
	}
	found, err := s.guard.Store.SeeTools(ctx, s.Workspace, s.Name(), definitions)

	p := &s.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.failedAt = time.Time{}
	} else if !errors.Is(ctx.Err(), context.Canceled) {
		p.failedAt = time.Now()
	}
	if p.of == nil || len(p.of) > 2*maxTools {
		p.of = make(map[string]admission.Pin)
	}
	for i, pin := range found {
		switch t := tools[i]; {
		case pin.Hash != t.hash:
			p.of[t.label] = pin
		case err == nil: // or it may not have been stored
			pin.Name, pin.Hash = t.label, t.hash // equal, but shared between sessions
			p.of[t.label] = pin
		}
	}
	return found, err
}

// review pins a new list, and tells the operator what to know about it.
func (s *Server) review(list *toolList) {
	tools := list.sorted()
	rules, unannotated := s.guard.Settings().Policy, 0
	for _, t := range tools {
		if !t.annotated && rules.Tool(s.Name(), t.name).Effect == "" {
			unannotated++
		}
	}
	if unannotated > 0 {
		if _, said := s.guard.advised.LoadOrStore(s.Name(), true); !said {
			s.guard.Log.Info("tools without annotations count as destructive; give their effects under tools: in the configuration",
				"server", s.Name(), "count", unannotated)
		}
	}

	// Not cut short by Close: a wrapper that only listed tools has still seen them.
	ctx, cancel := context.WithTimeout(context.Background(), storeWait)
	defer cancel()
	found, _ := s.see(ctx, tools) // after a failure each call asks for itself
	for i, pin := range found {
		if pin.Hash != tools[i].hash {
			s.guard.Log.Warn("a tool's definition has changed; review it, then run: decklog tools pin", "server", s.Name(), "tool", tools[i].label)
		}
	}
}

package cli

import (
	"net/http"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/engine"
)

// serving is what serve offers to the parts that add routes to it.
type serving struct {
	engine *engine.Engine
	gate   *access.Gate
	mux    *http.ServeMux
	tls    bool
}

var mounts []func(*app, serving) error

func mount(add func(*app, serving) error) { mounts = append(mounts, add) }

func (a *app) mountAll(s serving) error {
	s.gate.Mount(s.mux)
	for _, add := range mounts {
		if err := add(a, s); err != nil {
			return err
		}
	}
	return nil
}

package cli

import "github.com/decklog/decklog/internal/api"

func init() {
	mount(func(_ *app, s serving) error {
		api.Mount(s.mux, s.engine, s.gate)
		return nil
	})
}

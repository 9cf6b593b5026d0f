package web

import (
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/console/httpserver"
)

const (
	maxOpen, fewOpen = 256, 4 // pages being made or sent
	// writeWait is how long a browser may take over a page.
	writeWait = 20 * time.Second
)

// withinShare serves a page, if its caller does not have too many open.
func (v *visit) withinShare(serve func(*visit) error) error {
	caller := v.Who.Share()
	if httpserver.Admit(v.w, v.r, caller) != nil || v.open.Take(caller, 1) != nil {
		v.w.Header().Set("Retry-After", "1")
		// Not a page, since even the one for a problem asks the store.
		http.Error(v.w, "Too many pages are being loaded. Try again shortly.", http.StatusServiceUnavailable)
		return nil
	}
	defer v.open.Give(caller, 1)
	return serve(v)
}

// scan waits for the caller's turn to read a whole trail.
func scan[T any](v *visit, read func() (T, error)) (result T, err error) {
	release, err := v.engine.Scans.Acquire(v.ctx, v.Who.Share(), 1)
	if err != nil {
		return result, err
	}
	defer release()
	return read()
}

func (v *visit) write(body []byte) {
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(writeWait)) // only a test's writer has none
	_, _ = v.w.Write(body)                                                          // the browser has gone
}

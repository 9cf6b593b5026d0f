package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/decklog/decklog/internal/access"
	"github.com/decklog/decklog/internal/bridge"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

// tellWait bounds a message of our own that no client is waiting for.
const tellWait = 2 * time.Second

// ownID returns an id that no client can have in use.
func ownID() wire.ID { return wire.Quote("decklog-" + rand.Text()[:16]) }

// own sends a message of the gateway's inside the session, unseen by the client.
func (s *session) own(ctx context.Context, method string, f wire.Frame) (*http.Response, error) {
	header := http.Header{"Accept": {jsonType[0] + ", " + streamType[0]}}
	if s.id != "" {
		header.Set(wire.HeaderSession, s.id)
	}
	if _, revision, _ := s.agreed(); revision != "" {
		header.Set(wire.HeaderVersion, string(revision))
	}
	wire.Mirror(header, f, nil)
	return s.upstream.send(access.With(ctx, s.caller), method, header, f.Raw)
}

// ask returns the result of a request of our own.
func (s *session) ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	resp, err := s.own(ctx, http.MethodPost, wire.Request(ownID(), method, params))
	if err != nil {
		return nil, guard.ErrUnreached
	}
	defer resp.Body.Close()
	f, ok := firstResponse(resp)
	if s.rejection.Store(nil); ok && f.Error != nil && resp.StatusCode == http.StatusBadRequest && s.id == "" {
		s.rejection.Store(&f.Raw)
	}
	switch {
	case s.forgottenBy(resp), !ok && resp.StatusCode >= http.StatusInternalServerError:
		return nil, guard.ErrUnreached
	case !ok:
		return nil, fmt.Errorf("%s gave status %d and no JSON-RPC response", method, resp.StatusCode)
	case f.Error != nil:
		return nil, fmt.Errorf("%s gave the JSON-RPC error %.12s", method, wire.Get(f.Error, "code"))
	}
	return f.Result, nil
}

func firstResponse(resp *http.Response) (wire.Frame, bool) {
	if !isStream(resp) {
		body, _ := bridge.ReadFrame(resp.Body, resp.ContentLength) // no body is no response
		f, ok := wire.ParseServer(body)
		return f, ok && f.IsResponse()
	}
	for events := wire.NewEventReader(resp.Body); ; {
		e, err := events.Next()
		if err != nil || e.Oversize {
			return wire.Frame{}, false
		}
		if f, ok := wire.ParseServer(e.Data); ok && e.IsMessage() && f.IsResponse() {
			return f, true
		}
	}
}

func (s *session) listTools(ctx context.Context, params []byte) ([]byte, error) {
	return s.ask(ctx, wire.MethodList, params)
}

// alive reports whether the server still answers in this session.
func (s *session) alive() bool {
	ctx, cancel := context.WithTimeout(s.gateway.running, tellWait)
	defer cancel()
	_, err := s.ask(ctx, "ping", []byte("{}"))
	return !errors.Is(err, guard.ErrUnreached)
}

// tell sends a message whose loss nobody can make good.
func (s *session) tell(ctx context.Context, method string, f wire.Frame) {
	ctx, cancel := context.WithTimeout(ctx, tellWait)
	defer cancel()
	if resp, err := s.own(ctx, method, f); err == nil {
		resp.Body.Close()
	}
}

// closeUpstream frees what the server keeps for a session that we have dropped.
func (s *session) closeUpstream(ctx context.Context) {
	if s.id != "" {
		s.tell(ctx, http.MethodDelete, wire.Frame{})
	}
}

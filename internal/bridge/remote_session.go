package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const methodInitialized = "notifications/initialized"

var errNotRenewed = fmt.Errorf("%w: it would not open the session again as it was", guard.ErrUnreached)

// sessionRef names a legacy session. A stateless server gives it no id.
type sessionRef struct {
	id       string
	revision wire.Revision
}

func (s sessionRef) header() http.Header {
	header := http.Header{}
	if s.id != "" {
		header.Set(wire.HeaderSession, s.id)
	}
	if s.revision != "" {
		header.Set(wire.HeaderVersion, string(s.revision))
	}
	return header
}

// legacyState is the session, and what it takes to open it again.
type legacyState struct {
	session              sessionRef
	lost                 bool
	initialize, setLevel []byte // the client's params
	stopListening        context.CancelFunc
}

// forgetSession makes way for a client's initialize. Until that succeeds the
// session counts as lost, so a server that was down at first is tried again.
func (r *Remote) forgetSession(initialize wire.Frame) {
	r.endSession()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.legacy = legacyState{initialize: initialize.Params, lost: true}
}

// learn takes from an answer what later requests need.
func (r *Remote) learn(p *post, answer wire.Frame) {
	if answer.Error != nil {
		return
	}
	if p.Method == wire.MethodList && p.modern {
		r.params.learn(answer.Result)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch p.Method {
	case wire.MethodInitialize:
		if p.session.revision = wire.AgreedRevision(answer.Result); !p.own {
			r.legacy.session, r.legacy.lost = p.session, false
		}
	case wire.MethodSetLevel:
		r.legacy.setLevel = p.Params
	}
}

func (r *Remote) loseSession(s sessionRef) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.legacy.session == s {
		r.legacy.lost = true
	}
}

func (r *Remote) legacyState() legacyState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.legacy
}

// currentSession returns the session, and with renew first opens a lost one
// again. Requests that find it lost together share one new session.
func (r *Remote) currentSession(ctx context.Context, renew bool) (sessionRef, error) {
	if state := r.legacyState(); !state.lost || !renew {
		return state.session, nil
	}
	r.opening.Lock()
	defer r.opening.Unlock()
	state := r.legacyState()
	if !state.lost {
		return state.session, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepWait)
	defer cancel()
	return r.renew(ctx, state)
}

// renew repeats the client's handshake, unseen by the client.
func (r *Remote) renew(ctx context.Context, old legacyState) (sessionRef, error) {
	s, answer, err := r.ask(ctx, sessionRef{}, ownRequest(wire.MethodInitialize, old.initialize))
	switch {
	case err != nil:
		return s, unsent(err)
	case answer.Error != nil, old.session.revision != "" && s.revision != old.session.revision:
		r.deleteSession(s)
		return s, errNotRenewed
	}
	if _, _, err := r.ask(ctx, s, wire.Notification(methodInitialized, []byte("{}"))); err != nil {
		return s, unsent(err)
	}
	if old.setLevel != nil {
		_, _, _ = r.ask(ctx, s, ownRequest(wire.MethodSetLevel, old.setLevel)) // calls matter more than logs
	}
	r.mu.Lock()
	r.legacy.session, r.legacy.lost = s, false
	r.mu.Unlock()
	r.log.Info("the server had no session for this client, so a new one was opened")
	r.listen(s)
	if string(wire.Get(answer.Result, "capabilities", "tools", "listChanged")) == "true" {
		r.emit(wire.Notification(wire.MethodListChanged, []byte("{}")).Raw) // the server may be a new version
	}
	return s, nil
}

// unsent is the error of a request that waited for a handshake which failed.
func unsent(err error) error {
	if errors.Is(err, guard.ErrUnreached) {
		return err
	}
	return errNotRenewed
}

func ownRequest(method string, params []byte) wire.Frame {
	return wire.Request(wire.Quote("decklog-"+rand.Text()), method, params)
}

// ask posts a frame of our own.
func (r *Remote) ask(ctx context.Context, s sessionRef, f wire.Frame) (sessionRef, wire.Frame, error) {
	p := r.newPost(ctx, f, true)
	defer p.cancel()
	p.session = s
	err := r.exchange(p)
	r.claim(f.ID, p)
	return p.session, p.answer, err
}

// listen keeps the session's GET stream open, if the server has one.
func (r *Remote) listen(s sessionRef) {
	ctx, stop := context.WithCancel(r.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.legacy.stopListening != nil {
		r.legacy.stopListening()
	}
	r.legacy.stopListening = stop
	r.running.Go(func() {
		var at cursor
		for mayPass(r.get(ctx, nil, s, &at)) && at.pause(ctx) {
		}
	})
}

func (r *Remote) endSession() {
	state := r.legacyState()
	if state.stopListening != nil {
		state.stopListening()
	}
	if !state.lost {
		r.deleteSession(state.session)
	}
}

func (r *Remote) deleteSession(s sessionRef) {
	if s.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastWordsWait)
	defer cancel()
	// If this fails, the server's own expiry ends the session.
	if response, err := r.request(ctx, http.MethodDelete, s.header(), nil); err == nil {
		response.Body.Close()
	}
}

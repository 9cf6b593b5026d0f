package relay

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/wire"
)

// What a server may say while its client has no stream open.
const maxBacklog, maxBacklogBytes = 256, 1 << 20

// outbox is for what belongs to no response of an HTTP client's. The relay's lock guards it.
type outbox struct {
	listeners   []*Exchange // the open GET streams, oldest first
	backlog     []Delivery
	backlogSize int
}

// dispatch finds a response for a message that came outside any, and reports whether it could.
func (r *Relay) dispatch(f wire.Frame) bool {
	d := ours(http.StatusOK, f)
	switch r.Sharing {
	case Multiplexed:
		return r.demultiplex(f)
	case Separate:
		return false
	}
	// A pipe does not say which request a message is for, but a session has one
	// client, so any of its streams will do.
	if f.Method == wire.MethodProgress { // stale by the time that another stream opens
		token := wire.ID(wire.Get(f.Params, "progressToken")).Key()
		if m := r.newest(func(m *message) bool { return m.progressToken() != nil && m.progressToken().Key() == token }); m != nil {
			return m.exchange.Client.Deliver(d)
		}
		return r.toListener(d)
	}
	standing := strings.HasSuffix(f.Method, "/list_changed") || f.Method == wire.MethodResourceUpdated
	return standing && r.toListener(d) || r.toRequest(d) || r.owe(d)
}

func (r *Relay) newest(match func(*message) bool) (newest *message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.sent {
		if (newest == nil || m.serial > newest.serial) && match(m) {
			newest = m
		}
	}
	return newest
}

// carries reports whether other messages may ride on an exchange's response. That
// to an initialize must begin with its answer, which may open no session.
func (x *Exchange) carries() bool {
	return x.isHTTP() && wire.AcceptsEvents(x.Header) && !x.gone() && x.hasRequests() &&
		!slices.Contains([]string{wire.MethodInitialize, wire.MethodList, wire.MethodPing}, x.frame.Method)
}

func (r *Relay) toRequest(d Delivery) bool {
	m := r.newest(func(m *message) bool { return m.exchange.carries() })
	return m != nil && m.exchange.Client.Deliver(d)
}

// toListener cuts a stream that cannot take the message, and tries an older one.
func (r *Relay) toListener(d Delivery) bool {
	for {
		r.mu.Lock()
		if len(r.listeners) == 0 {
			r.mu.Unlock()
			return false
		}
		newest := r.listeners[len(r.listeners)-1]
		r.mu.Unlock()
		if newest.Client.Deliver(d) {
			return true
		}
		r.closeListener(newest)
	}
}

// owe sends a message on the GET stream, or keeps it for the next stream that opens.
func (r *Relay) owe(d Delivery) bool {
	if r.toListener(d) {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.backlog) >= maxBacklog || r.backlogSize+len(d.Raw) > maxBacklogBytes {
		return false
	}
	r.backlog, r.backlogSize = append(r.backlog, d), r.backlogSize+len(d.Raw)
	return true
}

// offerBacklog gives a response that has just opened what it can carry. Only a GET
// stream carries the answer to another request.
func (r *Relay) offerBacklog(x *Exchange) {
	if r.Client != nil || r.Sharing != Private || !x.outgoing.Listen && !x.carries() {
		return
	}
	r.mu.Lock()
	backlog := r.backlog
	r.backlog, r.backlogSize = nil, 0
	r.mu.Unlock()
	for _, d := range backlog {
		if d.IsResponse() && !x.outgoing.Listen || !x.Client.Deliver(d) {
			r.owe(d)
		}
	}
}

func (r *Relay) addListener(x *Exchange) {
	r.mu.Lock()
	r.listeners = append(r.listeners, x)
	r.mu.Unlock()
	r.offerBacklog(x)
}

func (r *Relay) closeListener(x *Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = slices.DeleteFunc(r.listeners, func(other *Exchange) bool { return other == x })
	x.hangUp(nil)
	x.Client.Close()
}

func (r *Relay) closeListeners() {
	r.mu.Lock()
	listeners := slices.Clone(r.listeners)
	r.mu.Unlock()
	for _, x := range listeners {
		r.closeListener(x)
	}
}

// demultiplex passes on only what can be told to belong to one of a pipe's callers.
func (r *Relay) demultiplex(f wire.Frame) bool {
	subscription, token := subscriptionID(f.Params), wire.Get(f.Params, "progressToken")
	r.mu.Lock()
	var m *message
	switch {
	case f.IsRequest():
	case f.Method == wire.MethodCancelled:
		m = r.sent[string(wire.Get(f.Params, "requestId"))]
	case subscription != nil:
		m = r.sent[string(subscription)]
	case f.Method == wire.MethodProgress:
		m = r.sent[string(token)]
	case f.Method == wire.MethodLog:
		m = r.only() // it names no request, so beside any other it could reach the wrong caller
	}
	r.mu.Unlock()
	if m == nil {
		r.screen(nil, f) // it may still tell how a task ended
		return false
	}
	if f = r.screen(m.exchange, f); f.Raw == nil {
		return false
	}
	deliver := func(params []byte) bool {
		return m.exchange.Client.Deliver(ours(http.StatusOK, f.With("params", params)))
	}
	switch {
	case f.Method == wire.MethodCancelled: // how a server on stdio ends a subscription
		if m.Method == wire.MethodListen {
			r.abandon(m, context.Canceled, nil)
		}
	case subscription != nil:
		if f.Method == wire.MethodListChanged {
			m.exchange.session.server.ListChanged()
		}
		if !deliver(wire.SetMeta(f.Params, wire.MetaSubscription, m.ID)) {
			r.abandon(m, context.Canceled, saying("the caller does not read its stream"))
		}
	case f.Method == wire.MethodProgress:
		return m.progressToken() != nil && deliver(wire.Set(f.Params, "progressToken", m.progressToken()))
	default:
		wanted := wire.ParseMeta(wire.Get(m.Params, "_meta")).LogLevel
		return wanted != 0 && wire.ParseLevel(wire.String(wire.Get(f.Params, "level"))) >= wanted && deliver(f.Params)
	}
	return true
}

func subscriptionID(object []byte) wire.ID { return wire.Get(object, "_meta", wire.MetaSubscription) }

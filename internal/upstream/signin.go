package upstream

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/decklog/decklog/internal/wire"
)

// A stdio client is not restarted for a sign-in, so what it was told before one is put right here.

// noToken is what remoteConn.before holds once a request has gone without a token.
var noToken = new(string)

// awaitedDenial returns the denial in an error, if a sign-in is to be waited for.
func (c *remoteConn) awaitedDenial(err error) *Denial {
	if denial, denied := errors.AsType[*Denial](err); denied && denial.OAuth && c.Tokens != nil && !c.PassThrough {
		return denial
	}
	return nil
}

// awaitSignIn watches for the sign-in that a request was denied for, since a client that has no tools asks no more.
func (c *remoteConn) awaitSignIn(m *Message, err error) {
	denial := c.awaitedDenial(err)
	// The scopes that one call lacks change no list.
	if denial == nil || denial.Token != "" && m.IsCall() || m.Method == wire.MethodDiscover {
		return
	}
	c.before.Store(&denial.Token)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session.denied = c.session.denied || m.Method == wire.MethodInitialize
	if c.life.Err() != nil || c.awaiting.Swap(true) {
		return
	}
	c.streams.Go(func() {
		if c.Tokens.Await(c.life, denial.Token) {
			c.awaiting.Store(false)
			c.catchUp(c.life)
		}
	})
}

// catchUp does nothing unless a person has just signed in. Then it replaces a session
// that the server may have tied to nobody, and has the client ask for its lists again.
func (c *remoteConn) catchUp(ctx context.Context) {
	before := c.before.Load()
	if before == nil {
		return
	}
	token, _ := c.Tokens.Token(ctx) // the request that follows meets the error too
	if token == "" || token == *before || !c.before.CompareAndSwap(before, nil) {
		return
	}
	c.mu.Lock()
	c.session.lost = c.session.lost || c.session.anonymous // calls may be open in it, so it is left to expire
	legacy, subscriptions := c.initialize != nil, slices.Collect(maps.Keys(c.subscriptions))
	c.mu.Unlock()
	var offered []byte
	if s, err := c.current(ctx, true); err == nil { // or the client's next request tries again
		offered = c.snapshot(s).capabilities
	}
	for _, list := range []string{"tools", "prompts", "resources"} {
		method := "notifications/" + list + "/list_changed"
		if legacy && (list == "tools" || wire.Get(offered, list) != nil) {
			c.to.Receive(Incoming{Frame: wire.Notification(method, []byte("{}"))})
		}
		for _, m := range subscriptions {
			if string(wire.Get(m.Params, "notifications", list+"ListChanged")) == "true" {
				c.to.Receive(Incoming{Frame: wire.Notification(method, wire.SetMeta(nil, wire.MetaSubscription, m.ID))})
			}
		}
	}
}

// subscribe holds a modern client's subscription open until a sign-in, since nothing else can tell it of one.
func (c *remoteConn) subscribe(ctx context.Context, m *Message) error {
	c.mu.Lock()
	c.subscriptions[m] = struct{}{}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.subscriptions, m)
	}()
	for acknowledged := false; ; acknowledged = true {
		err := c.post(ctx, m, new(session))
		denial, wanted := c.awaitedDenial(err), wire.Get(m.Params, "notifications")
		if denial == nil || wanted == nil {
			return err
		}
		if !acknowledged {
			params := wire.SetMeta(wire.Set(nil, "notifications", wanted), wire.MetaSubscription, m.ID)
			m.Response.Receive(Incoming{Frame: wire.Notification(wire.MethodAcknowledged, params)})
		}
		c.awaitSignIn(m, err)
		if !c.Tokens.Await(ctx, denial.Token) {
			return err
		}
	}
}

package stdio

import (
	"context"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// handshakeWait is how long a call that was sent right behind initialize waits
// for its answer, which gives the revision and the server's name.
const handshakeWait = 30 * time.Second

// peer is what a legacy connection has agreed on.
type peer struct {
	mu        sync.Mutex // guards the rest
	client    string
	revision  wire.Revision
	level     wire.Level
	ourLogs   bool          // the server has no logging, and we claimed it
	handshake chan struct{} // open while initialize is unanswered
}

func (p *peer) describe() (client string, revision wire.Revision, level wire.Level) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.client, p.revision, p.level
}

// request learns from a client's request, and reports whether it is a
// logging/setLevel that is ours to answer.
func (p *peer) request(m *message) (ours bool) {
	if m.Method == wire.MethodSetLevel {
		p.awaitHandshake(m.ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m.Method {
	case wire.MethodInitialize:
		if p.client = redact.Label(wire.ClientName(m.Params)); p.handshake == nil {
			p.handshake = make(chan struct{})
		}
	case wire.MethodSetLevel:
		if level := wire.RequestedLevel(m.Frame); level != 0 {
			p.level = level
		}
		return p.ourLogs
	}
	return false
}

// agreed ends the handshake. result is nil if it failed.
func (p *peer) agreed(result []byte, ourLogs bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result != nil {
		p.revision, p.ourLogs = wire.AgreedRevision(result), ourLogs
	}
	if p.handshake != nil {
		close(p.handshake)
		p.handshake = nil
	}
}

func (p *peer) awaitHandshake(ctx context.Context) {
	p.mu.Lock()
	handshake := p.handshake
	p.mu.Unlock()
	if handshake == nil {
		return
	}
	select {
	case <-handshake:
	case <-ctx.Done():
	case <-time.After(handshakeWait):
		p.agreed(nil, false)
	}
}

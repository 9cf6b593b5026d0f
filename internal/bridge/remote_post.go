package bridge

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// lateWait is how long the answer to a cancelled legacy request is awaited,
	// so that the audit trail can note a tool that finished all the same.
	lateWait = 30 * time.Second
	// drainWait is how long a stream has to end after its last answer. Cutting
	// it sooner would cost the connection.
	drainWait = time.Second
)

// post is one frame on its way to the server.
type post struct {
	wire.Frame
	modern    bool
	requests  []wire.Frame
	owed      int // under the Remote's lock
	cancelled atomic.Bool

	ctx    context.Context
	cancel context.CancelFunc
	// written ends once the server has the frame, and settled once all is
	// answered. Both end when the post does.
	written, settled context.Context
	wrote, settle    context.CancelFunc

	session sessionRef // that it was sent in, or that its answer opens
	own     bool       // the request is not the client's, so its answer stays here
	answer  wire.Frame
}

func (r *Remote) newPost(ctx context.Context, f wire.Frame, own bool) *post {
	p := &post{Frame: f, own: own, modern: wire.RequestRevision(f).Modern()}
	p.ctx, p.cancel = context.WithCancel(ctx)
	p.written, p.wrote = context.WithCancel(p.ctx)
	p.settled, p.settle = context.WithCancel(p.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range f.Messages() {
		if m.IsRequest() {
			p.requests, r.open[m.ID.Key()] = append(p.requests, m), p
		}
	}
	p.owed = len(p.requests)
	return p
}

// start posts a frame in the background, once after has closed if there is one.
func (r *Remote) start(f wire.Frame, after <-chan struct{}) *post {
	r.slots <- struct{}{}
	p, group := r.newPost(r.ctx, f, false), &r.running
	if len(p.requests) == 0 {
		group = &r.notices
	}
	group.Go(func() {
		defer func() { <-r.slots }()
		if after != nil {
			<-after
		}
		if len(p.requests) == 0 {
			defer time.AfterFunc(stepWait, p.cancel).Stop()
		}
		r.finish(p, r.deliver(p))
	})
	return p
}

// deliver posts a frame, and posts it once more if the server has forgotten the session.
func (r *Remote) deliver(p *post) error {
	if p.modern {
		return r.exchange(p)
	}
	if p.Method == wire.MethodInitialize {
		r.forgetSession(p.Frame)
		return r.exchange(p)
	}
	// An answer or a notification means nothing in another session.
	renews := len(p.requests) > 0
	for retried := false; ; retried = true {
		var err error
		if p.session, err = r.currentSession(p.ctx, renews); err != nil {
			return err
		}
		if err = r.exchange(p); !errors.Is(err, errSessionLost) {
			if err == nil && p.Method == methodInitialized {
				r.listen(p.session)
			}
			return err
		}
		if r.loseSession(p.session); retried || !renews || p.cancelled.Load() {
			return err
		}
	}
}

// exchange returns when the response has ended, with an error if an answer is still owed.
func (r *Remote) exchange(p *post) error {
	header := p.session.header()
	header.Set("Content-Type", typeJSON)
	header.Set("Accept", typeJSON+", "+typeEvents)
	wire.Mirror(header, p.Frame, r.params.of(p.Frame))
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { p.wrote() }}
	response, err := r.request(httptrace.WithClientTrace(p.ctx, trace), http.MethodPost, header, p.Raw)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	ok := response.StatusCode/100 == 2
	if p.Method == wire.MethodInitialize && ok {
		p.session.id = response.Header.Get(wire.HeaderSession)
	}
	switch {
	case response.StatusCode == http.StatusNotFound && header.Get(wire.HeaderSession) != "":
		return errSessionLost
	case ok && len(p.requests) == 0:
		return nil
	case ok && isEvents(response):
		return r.follow(p, response.Body)
	}
	body, err := ReadFrame(response.Body, response.ContentLength)
	if err != nil {
		return explain(err)
	}
	if f, isRPC := wire.ParseServer(body); isRPC && (ok || isRefusal(response.StatusCode, f)) {
		r.receive(p, f)
	}
	switch {
	case r.answered(p):
		return nil
	case !ok:
		return statusError(response.StatusCode)
	}
	return guard.ErrBadReply
}

// isRefusal reports whether the body of a failed response is the server's
// answer to this request, from which a client may learn its era.
func isRefusal(status int, f wire.Frame) bool {
	return f.Error != nil && (f.ID.Valid() || status == http.StatusBadRequest)
}

// receive passes on what came in a response. from is nil for the GET stream.
func (r *Remote) receive(from *post, f wire.Frame) {
	for _, m := range f.Messages() {
		if m.IsResponse() {
			r.receiveAnswer(from, m)
		} else {
			r.emit(m.Raw)
		}
	}
}

func (r *Remote) receiveAnswer(from *post, f wire.Frame) {
	// A server that refuses a frame unread gives no id, and some round a long one.
	if from != nil && len(from.requests) == 1 {
		if id := from.requests[0].ID; !f.ID.Valid() || f.ID.Key() != id.Key() && f.ID.Near(id) {
			f = f.With("id", id)
		}
	}
	p, last := r.claim(f.ID, from)
	if p == nil {
		return
	}
	r.learn(p, f)
	if p.own {
		p.answer = f
	} else {
		r.emit(f.Raw)
	}
	if last {
		p.settle()
		cutoff := time.AfterFunc(drainWait, p.cancel)
		context.AfterFunc(p.ctx, func() { cutoff.Stop() })
	}
}

// claim closes an open request. Only its own response or the GET stream may.
func (r *Remote) claim(id wire.ID, from *post) (p *post, last bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p = r.open[id.Key()]; p == nil || from != nil && from != p || from == nil && (p.own || p.Method == wire.MethodInitialize) {
		return nil, false
	}
	delete(r.open, id.Key())
	p.owed--
	return p, p.owed == 0
}

func (r *Remote) answered(p *post) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(p.requests) > 0 && p.owed == 0
}

// finish fails what a post has left unanswered.
func (r *Remote) finish(p *post, err error) {
	defer p.cancel()
	if p.ctx.Err() == nil && !p.cancelled.Load() && p.Method != wire.MethodDiscover { // a probe may well fail
		r.report(err)
	}
	for _, request := range p.requests {
		if open, _ := r.claim(request.ID, p); open != nil {
			r.failed(request.ID, err)
		}
	}
}

// report logs when the server starts to fail and when it recovers, not at each call.
func (r *Remote) report(err error) {
	switch down := errors.Is(err, guard.ErrServerGone); {
	case r.down.Swap(down) == down:
	case down:
		r.log.Warn(err.Error())
	default:
		r.log.Info("the server answers again")
	}
}

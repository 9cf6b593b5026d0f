package guard

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

const (
	// Go cannot stop a handler, so new calls are refused while this many run on
	// after their answer. One stuck tool must not take the others with it.
	maxAbandonedOfTool = 256
	maxAbandoned       = 4096

	// closeGrace is how long Close lets the calls in flight finish.
	closeGrace = 5 * time.Second
)

// Handler is a tool in this process. It returns the zero Frame if what the tool
// gave is not JSON.
type Handler func(ctx context.Context) wire.Frame

// Outcome is how a call in this process ended.
type Outcome struct {
	Answer
	ID   string    // empty if the call came after Close, and has no row
	Code call.Code // empty if it succeeded
	// Returned says that the answer comes from the handler, so what the handler
	// wrote may be read. Intact says that nothing in it was edited.
	Returned, Intact bool
}

// Text words a failed call in one line, with its id.
func (o Outcome) Text() string {
	switch {
	case o.Response.Raw == nil:
		return failure(context.Canceled, false, 0).text
	case o.Response.Error != nil:
		return wire.String(wire.Get(o.Response.Error, "message"))
	}
	var text string
	for block := range wire.Items(wire.Get(o.Response.Result, "content")) {
		part := wire.String(wire.Get(block, "text"))
		if text == "" {
			text = part
		} else {
			text += " (" + part + ")"
		}
	}
	return text
}

// Runner takes calls to Go handlers along the guard's path.
type Runner struct {
	guard  *Guard
	ending context.Context // ends the calls in flight
	end    context.CancelFunc
	calls  sync.WaitGroup

	mu              sync.RWMutex // guards the rest
	closing, closed bool
	abandoned       int
	abandonedOf     map[toolName]int
}

type toolName struct{ server, tool string }

// NewRunner returns a runner, which must be closed before the guard.
func (g *Guard) NewRunner() *Runner {
	r := &Runner{guard: g, abandonedOf: make(map[toolName]int)}
	r.ending, r.end = context.WithCancel(context.Background())
	return r
}

// Do admits a call, runs its handler, and ends it. It returns at the timeout,
// or when ctx ends, whether or not the handler has.
func (r *Runner) Do(ctx context.Context, c Call, h Handler) Outcome {
	return r.during(ctx, c, func(ctx context.Context) Outcome {
		if limit := r.full(toolName{c.Server.Name(), c.Name}); limit != "" {
			f := r.guard.begin(c)
			f.identify(c.Server.cached(f.Name))
			return f.outcome(f.refuse(overloaded(limit)))
		}
		f := r.guard.Admit(ctx, c)
		if answer, refused := f.Refused(); refused {
			return f.outcome(answer)
		}
		return r.run(ctx, f, h)
	})
}

// Overhear writes the row of a call that an SDK has turned down by itself, under
// the guard's own reason if it has one. Nothing is charged and nobody is asked.
func (r *Runner) Overhear(ctx context.Context, c Call, response wire.Frame) Outcome {
	return r.during(ctx, c, func(ctx context.Context) Outcome {
		f := r.guard.begin(c)
		for _, step := range [...]func(*Flight, context.Context) *refusal{
			(*Flight).wellFormed, (*Flight).known, (*Flight).allowed, (*Flight).valid,
		} {
			if refusal := f.try(ctx, step); refusal != nil {
				return f.outcome(f.refuse(refusal))
			}
		}
		return f.outcome(f.Reply(response))
	})
}

// Observe is Server.Observe, unless the runner is closing.
func (r *Runner) Observe(s *Server, params, result []byte, asked time.Time) {
	if r.enter() {
		defer r.calls.Done()
		s.Observe(params, result, asked)
	}
}

func (r *Runner) enter() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !r.closing {
		r.calls.Add(1)
	}
	return !r.closing
}

// during holds Close off while a call is in flight, and lets Close end the call.
func (r *Runner) during(ctx context.Context, c Call, fly func(context.Context) Outcome) Outcome {
	if !r.enter() {
		gone := failure(ErrServerGone, false, 0)
		return Outcome{Code: gone.code, Answer: Answer{Response: c.Failure(cmp.Or(c.Meta.Revision, c.Revision), gone.text)}}
	}
	defer r.calls.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.ending, func() { cancel(ErrServerGone) })()
	return fly(ctx)
}

func (f *Flight) outcome(a Answer) Outcome {
	return Outcome{Answer: a, ID: f.row.ID, Code: f.row.Error}
}

func (r *Runner) run(ctx context.Context, f *Flight, h Handler) Outcome {
	if ctx.Err() != nil {
		return f.outcome(f.Fail(context.Cause(ctx)))
	}
	notes := &Notes{id: f.row.ID, clock: &f.Clock, mask: f.Mask()}
	ctx = context.WithValue(ctx, notesKey{}, notes)
	if f.span != nil {
		ctx = f.span.Context(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f.Forward(func() { cancel(ErrTimeout) })
	defer f.Clock.Stop()
	ctx = clockContext{ctx, &f.Clock}

	returned := make(chan wire.Frame, 1)
	go r.contain(ctx, f.ToolCall, f.Revision, h, returned)

	select {
	case <-ctx.Done():
		f.adopt(notes)
		late := r.abandon(toolName{f.row.Server, f.Name}, f.Late())
		o := f.outcome(f.Fail(context.Cause(ctx)))
		go func() { late(<-returned) }() // only now, so that the late entry follows the outcome
		return o
	case response := <-returned:
		f.adopt(notes)
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			<-ctx.Done() // a socket's deadline can fire ahead of the context's
		}
		if ctx.Err() != nil { // the handler only reports that it was stopped
			defer f.Late()(response)
			return f.outcome(f.Fail(context.Cause(ctx)))
		}
		return f.returned(response)
	}
}

func (f *Flight) returned(response wire.Frame) Outcome {
	switch {
	case response.Raw == nil:
		return f.outcome(f.Fail(ErrBadReply))
	case len(response.Raw) > wire.MaxFrame:
		return f.outcome(f.Fail(ErrTooLarge))
	}
	o := f.outcome(f.Reply(response))
	o.Returned, o.Intact = true, string(o.Response.Raw) == string(response.Raw)
	return o
}

// contain sends one response, however the handler ends. What it panicked with is
// for the operator, not the agent.
func (r *Runner) contain(ctx context.Context, c wire.ToolCall, revision wire.Revision, h Handler, done chan<- wire.Frame) {
	var response wire.Frame
	panicked := true // runtime.Goexit counts too
	defer func() {
		if panicked {
			notes := NotesFrom(ctx)
			notes.SetCode("panic")
			r.guard.Log.Error("a tool's handler panicked", "call", notes.id,
				"panic", redact.Text(fmt.Sprint(recover())), "stack", redact.Text(string(debug.Stack())))
			response = c.Failure(revision, "The tool crashed. It may still have taken effect, so check before you repeat a change.")
		}
		done <- response
	}()
	response = h(ctx)
	panicked = false
}

// abandon counts a handler as running on, until the function that it returns is called.
func (r *Runner) abandon(name toolName, late func(wire.Frame)) func(wire.Frame) {
	r.mu.Lock()
	r.abandoned++
	r.abandonedOf[name]++
	ofTool, all := r.abandonedOf[name], r.abandoned
	r.mu.Unlock()
	if ofTool == maxAbandonedOfTool || all == maxAbandoned {
		r.guard.Log.Error("calls are refused until handlers that ignore their context return", "tool", redact.Label(name.tool), "handlers", all)
	}
	return func(response wire.Frame) {
		r.mu.RLock()
		if !r.closed {
			late(response)
		}
		r.mu.RUnlock()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.abandoned--
		r.abandonedOf[name]--
		if r.abandonedOf[name] == 0 {
			delete(r.abandonedOf, name)
		}
	}
}

// full words the limit that a new call would pass, if there is one.
func (r *Runner) full(name toolName) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch {
	case r.abandonedOf[name] >= maxAbandonedOfTool:
		return fmt.Sprintf("%d unfinished calls to this tool", maxAbandonedOfTool)
	case r.abandoned >= maxAbandoned:
		return fmt.Sprintf("%d unfinished calls", maxAbandoned)
	}
	return ""
}

// Abandoned counts the handlers that still run though their calls have ended.
func (r *Runner) Abandoned() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.abandoned
}

// Close refuses new calls, and returns once every call in flight has its row.
// It does not wait for abandoned handlers, which then leave the guard alone.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()

	grace := time.AfterFunc(closeGrace, r.end)
	defer grace.Stop()
	r.calls.Wait()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

// kind is a kind of call. Gated calls are all identical, so they race for each approval.
type kind string

const (
	read   kind = "read"
	change kind = "change"
	gated  kind = "gated"
)

var (
	mixed = []kind{read, read, read, read, change, change, change, gated, gated, gated}
	reads = []kind{read, read, read, read, read, read, read, read}
)

// outcome is a kind of call with its error code, which is empty for success.
type outcome struct {
	kind kind
	code string
}

func arguments(mark string) string { return `{"mark":"` + mark + `"}` }

// request makes a call whose row can be told by its trace id.
func (r *run) request(tool, arguments string) (id int, request string) {
	id = int(r.lastID.Add(1))
	return id, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"traceparent":"00-%s-00f067aa0ba902b7-01"}}}`,
		id, tool, arguments, traceID(id))
}

func traceID(id int) string { return fmt.Sprintf("%032x", id) }

// codeOf is empty for success.
func codeOf(a rig.Answer) string {
	if a.OK() {
		return ""
	}
	return cmp.Or(a.Code(), fmt.Sprint(a.Error.Code))
}

// heard notes an answer for the check.
func (r *run) heard(k kind, a rig.Answer) {
	code := codeOf(a)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered[traceID(*a.ID)] = code
	r.counts[outcome{k, code}]++
}

func (r *run) call(d door, k kind) (rig.Answer, bool) {
	tool, mark := "change", string(k)
	if k == read {
		tool = "echo"
	}
	if k != gated {
		mark = fmt.Sprint(k, "-", r.lastID.Add(1))
	}
	a, answered := d.send(r.request(tool, arguments(mark)))
	if answered {
		r.heard(k, a)
	}
	return a, answered
}

// load keeps one call of each kind in the list in flight, and approves what is
// held, until stop is called or the door answers no more.
func (r *run) load(d door, kinds []kind, pause time.Duration) (stop func()) {
	var stopped atomic.Bool
	var callers, approver sync.WaitGroup
	held := make(chan string)
	for _, k := range kinds {
		callers.Go(func() {
			for ; !stopped.Load(); time.Sleep(pause) {
				a, answered := r.call(d, k)
				if !answered {
					return
				}
				if a.Code() == "approval_pending" {
					select {
					case held <- a.Result.Meta.Call.ApprovalID:
					default: // the approver is busy
					}
				}
			}
		})
	}
	approver.Go(func() {
		for id := range held {
			_ = r.Command("approvals", "approve", id, "--yes").Run() // it may be spent, or the store down
			time.Sleep(20 * pause)
		}
	})
	stop = sync.OnceFunc(func() {
		stopped.Store(true)
		callers.Wait()
		close(held)
		approver.Wait()
	})
	r.t.Cleanup(func() { d.kill(); stop() })
	return stop
}

func (r *run) count(o outcome) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[o]
}

// await waits for n more calls to end with an outcome.
func (r *run) await(n int, o outcome) {
	r.t.Helper()
	goal := r.count(o) + n
	testenv.Eventually(r.t, fmt.Sprintf("%d more calls end as %+v", n, o), func() bool { return r.count(o) >= goal })
}

// awaitHealth waits until calls of every kind succeed.
func (r *run) awaitHealth() {
	r.t.Helper()
	for _, k := range []kind{change, gated, read} {
		r.await(1, outcome{kind: k})
	}
}

// work runs a door on which calls of every kind must succeed.
func (r *run) work(open opener) {
	r.t.Helper()
	d := r.enter(open)
	stop := r.load(d, mixed, time.Millisecond)
	r.awaitHealth()
	stop()
	d.stop()
}

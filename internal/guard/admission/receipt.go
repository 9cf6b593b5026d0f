package admission

import (
	"sync/atomic"
	"time"
)

// Receipt stands for a submitted request.
type Receipt struct {
	committer *Committer
	request   Request
	deadline  time.Time

	settled atomic.Bool // whoever sets it fills verdict and err, and closes done
	done    chan struct{}
	verdict Verdict
	err     error
}

// Wait returns the verdict once it is committed, or an error five seconds after
// Submit at the latest. After an error the call must not run, and the caller
// notes nothing: should the intent reach the trail all the same, the committer
// follows it with the outcome not_run.
func (r *Receipt) Wait() (Verdict, error) {
	timer := time.NewTimer(time.Until(r.deadline))
	defer timer.Stop()
	select {
	case <-r.done:
	case <-timer.C:
		r.giveUp()
		<-r.done
	}
	return r.verdict, r.err
}

// giveUp ends the wait, unless the answer has just come.
func (r *Receipt) giveUp() {
	c := r.committer
	if r.settled.Load() {
		return
	}
	c.markDown(errTooSlow)
	r.settle(Verdict{}, errTooSlow)

	// The queue may have just gone idle, and only it can mark the store up again.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queues[r.request.Workspace].wake()
}

// settle gives the receipt its answer, and reports whether it had none before.
func (r *Receipt) settle(v Verdict, err error) bool {
	if r.settled.Swap(true) {
		return false
	}
	r.verdict, r.err = v, err
	close(r.done)
	return true
}

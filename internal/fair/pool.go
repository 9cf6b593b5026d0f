package fair

import (
	"errors"
	"sync"
)

// The refusals of a Pool.
var (
	ErrFull  = errors.New("the limit is reached")
	ErrShare = errors.New("this caller or its workspace holds its share")
)

// A Pool counts what callers hold of a limited resource, and never waits. The more
// a caller holds, the more it must leave free: one caller can have three quarters
// of what the others leave, and a workspace about fifteen sixteenths.
type Pool struct {
	total, little int64

	mu         sync.Mutex // guards the rest
	used       int64
	workspaces map[string]int64
	callers    map[Caller]int64
}

// NewPool returns a pool of size total. little is what a caller needs to get any
// work done, which is still to be had when those who hold more are refused.
func NewPool(total, little int64) *Pool {
	return &Pool{total: total, little: little, workspaces: map[string]int64{}, callers: map[Caller]int64{}}
}

// Take adds n to what c holds, or returns ErrFull or ErrShare.
func (p *Pool) Take(c Caller, n int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch free := p.total - p.used - n; {
	case free < 0:
		return ErrFull
	case free < p.mustLeave(c, n):
		return ErrShare
	}
	p.add(c, n)
	return nil
}

// mustLeave is how much must still be free once c has taken n.
func (p *Pool) mustLeave(c Caller, n int64) int64 {
	own, workspace := p.callers[c]+n, p.workspaces[c.Workspace]+n
	var forOtherWorkspaces int64
	if c.Workspace != "" {
		forOtherWorkspaces = max(workspace/16, min(p.little, p.total/8))
	}
	switch {
	case c.ID == "", workspace <= p.little:
		return 0
	case own <= p.little:
		return forOtherWorkspaces
	}
	return max(own/3, 2*forOtherWorkspaces)
}

// Give takes back n of what c holds.
func (p *Pool) Give(c Caller, n int64) {
	if n > 0 {
		p.Force(c, -n)
	}
}

// Force is Take for one who steps into the place of what has just been given back.
func (p *Pool) Force(c Caller, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(c, n)
}

func (p *Pool) add(c Caller, n int64) {
	p.used += n
	count(p.workspaces, c.Workspace, n)
	count(p.callers, c, n)
}

func count[K comparable](held map[K]int64, holder K, n int64) {
	if sum := held[holder] + n; sum != 0 {
		held[holder] = sum
	} else {
		delete(held, holder)
	}
}

// Modest reports whether c holds less than a quarter of the pool, or is everyone.
func (p *Pool) Modest(c Caller) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return c.ID == "" || p.callers[c]*4 < p.total
}

// Greediest returns who should give one up to c: the largest holder that has at
// least twice what c would then have. Across workspaces it compares the workspaces.
func (p *Pool) Greediest(c Caller) (greediest Caller, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var most int64
	own, workspace := p.callers[c]+1, p.workspaces[c.Workspace]+1
	for other, held := range p.callers {
		if held <= most {
			continue
		}
		if other.Workspace == c.Workspace && held >= 2*own || p.workspaces[other.Workspace] >= 2*workspace {
			greediest, most = other, held
		}
	}
	return greediest, most > 0
}

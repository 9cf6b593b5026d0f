package httpserver

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decklog/decklog/internal/descriptors"
	"github.com/decklog/decklog/internal/fair"
)

const (
	maxWaiting = 8192
	// maxUnsigned is how many bytes all waiting connections may have sent. Parsed as
	// headers they can take fifteen times as much.
	maxUnsigned = 16 << 20
	streamCost  = 4 << 10 // what a request on HTTP/2 counts as, since a few bytes open one
	// shedEvery paces the shedding: a connection has this long, times the number that
	// may wait, to show its key. New ones meanwhile queue in the kernel.
	shedEvery, leastGrace = 250 * time.Microsecond, 50 * time.Millisecond
	fewDescriptors        = 8
)

// connections is a listener that bounds what it has accepted. A connection counts
// against a caller's share from Admit until it is idle again. At all other times it
// is waiting, and may be closed for a newer one. Addresses play no part, since behind
// a proxy all have the same.
type connections struct {
	*net.TCPListener
	serving     *fair.Pool // descriptors
	maxWaiting  int
	maxUnsigned int

	mu sync.Mutex // guards the rest, and the fields of each conn
	// The waiting, oldest first: those that have never shown a key, and those that have.
	strangers, known list.List
	unsigned         int // the sum of their loads
	scarce           *conn
}

func newConnections(l *net.TCPListener) *connections {
	budget := descriptors.Divide()
	return &connections{
		TCPListener: l, serving: fair.NewPool(int64(budget.Requests), fewDescriptors),
		maxWaiting: min(budget.Waiting, maxWaiting), maxUnsigned: maxUnsigned,
	}
}

type conn struct {
	*net.TCPConn
	all    *connections
	scarce bool        // its descriptor is one of those kept back
	served atomic.Bool // it counts against caller; written under the lock
	caller fair.Caller

	queue *list.List // where it waits; nil while it is served, and once it is closed
	place *list.Element
	since time.Time
	load  int // bytes that it has sent while it waited
}

// Accept returns a connection once there is room for it to wait.
func (all *connections) Accept() (net.Conn, error) {
	tcp, err := all.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: tcp, all: all, scarce: descriptors.CheckOpen(tcp) != nil}
	all.mu.Lock()
	defer all.mu.Unlock()
	for !all.shedTo(all.maxWaiting-1) || c.scarce && !all.replaceScarce(c) {
		all.mu.Unlock()
		time.Sleep(time.Millisecond)
		all.mu.Lock()
	}
	c.wait(&all.strangers)
	return c, nil
}

// The methods down to Read need the lock.

func (all *connections) waiting() int { return all.strangers.Len() + all.known.Len() }

// shedTo closes the oldest until only n wait, and reports whether they were old enough.
// Strangers go first, but for a quarter of the places, in which new callers arrive.
func (all *connections) shedTo(n int) bool {
	for all.waiting() > n {
		queue := &all.strangers
		if queue.Len() <= n/4 && all.known.Len() > 0 {
			queue = &all.known
		}
		oldest := queue.Front().Value.(*conn)
		if oldest.young() {
			return false
		}
		oldest.shed()
	}
	return true
}

// replaceScarce lets one connection at a time have a descriptor that is kept back,
// so that a health check gets in and a caller is told why not.
func (all *connections) replaceScarce(c *conn) bool {
	if last := all.scarce; last != nil && last.queue != nil {
		if time.Since(last.since) < leastGrace {
			return false
		}
		last.shed()
	}
	all.scarce = c
	return true
}

// crowded reports whether callers keep more connections in use than may wait.
func (all *connections) crowded() bool {
	return all.known.Len() > all.maxWaiting*3/4 && all.known.Front().Value.(*conn).young()
}

func (c *conn) young() bool {
	return time.Since(c.since) < max(time.Duration(c.all.maxWaiting)*shedEvery, leastGrace)
}

func (all *connections) heaviest() (heaviest *conn) {
	for _, queue := range []*list.List{&all.strangers, &all.known} {
		for e := queue.Front(); e != nil; e = e.Next() {
			if c := e.Value.(*conn); heaviest == nil || c.load > heaviest.load {
				heaviest = c
			}
		}
	}
	return heaviest
}

func (c *conn) wait(queue *list.List) {
	c.queue, c.place, c.since = queue, queue.PushBack(c), time.Now()
}

// leave takes the connection out of every count.
func (c *conn) leave() {
	if c.queue != nil {
		c.queue.Remove(c.place)
		c.all.unsigned -= c.load
		c.queue, c.load = nil, 0
	} else if c.served.Swap(false) {
		c.all.serving.Give(c.caller, 1)
	}
}

func (c *conn) shed() {
	c.leave()
	_ = c.TCPConn.Close() // net/http finds out at its next read or write
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 {
		c.weigh(n)
	}
	return n, err
}

// weigh counts what a waiting connection sends. When all have sent too much, the one
// that has sent the most goes: a real caller shows its key within a few kilobytes.
func (c *conn) weigh(n int) {
	if c.served.Load() {
		return
	}
	all := c.all
	all.mu.Lock()
	defer all.mu.Unlock()
	if c.queue == nil {
		return
	}
	if c.load == 0 { // a request begins, and gets its time
		c.queue.MoveToBack(c.place)
		c.since = time.Now()
	}
	c.load += n
	all.unsigned += n
	for all.unsigned > all.maxUnsigned {
		all.heaviest().shed()
	}
}

func (c *conn) Close() error {
	c.all.mu.Lock()
	c.leave()
	c.all.mu.Unlock()
	return c.TCPConn.Close()
}

// noteState makes a connection wait again once its last response has been written.
func noteState(accepted net.Conn, state http.ConnState) {
	if state != http.StateIdle {
		return
	}
	c := unwrap(accepted)
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	switch {
	case c.served.Load():
		c.leave()
		c.wait(&c.all.known)
	case c.queue != nil: // it keeps its place, or asking for /healthz would hold one for ever
		c.all.unsigned += 1 - c.load
		c.load = 1
	}
}

func unwrap(accepted net.Conn) *conn {
	if secure, ok := accepted.(*tls.Conn); ok {
		accepted = secure.NetConn()
	}
	return accepted.(*conn)
}

type connKey struct{}

func withConn(ctx context.Context, accepted net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, unwrap(accepted))
}

func weighStreams(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor > 1 {
			r.Context().Value(connKey{}).(*conn).weigh(streamCost)
		}
		next.ServeHTTP(w, r)
	})
}

// Admit says whose request this is, so that its connection is not shed. After an
// error, which is fit to show, the request must be refused.
func Admit(w http.ResponseWriter, r *http.Request, caller fair.Caller) error {
	c, ok := r.Context().Value(connKey{}).(*conn)
	if !ok || c.served.Load() {
		return nil
	}
	keep, err := c.admit(caller)
	if !keep {
		w.Header().Set("Connection", "close")
	}
	return err
}

func (c *conn) admit(caller fair.Caller) (keep bool, err error) {
	all := c.all
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case c.served.Load():
		return true, nil
	case c.queue == nil:
		return false, errors.New("the connection is closed")
	case c.scarce:
		return false, descriptors.ErrScarce
	}
	if err := all.serving.Take(caller, 1); err != nil {
		return false, fmt.Errorf("too many connections are open: %w", err)
	}
	c.leave()
	c.caller = caller
	c.served.Store(true)
	all.shedTo(all.maxWaiting) // many may have fallen idle since the last Accept
	return !all.crowded(), nil
}

// Descriptors is the pool in which a request's connection counts. What the request
// opens in turn belongs there too.
func (s *Server) Descriptors() *fair.Pool { return s.listener.serving }

package wire

import (
	"bufio"
	"io"
	"sync"
)

// How much may wait in an outlet before Send blocks, and before Offer refuses.
const outletBuffer, outletLimit = 1 << 20, 256 << 20

// Outlet writes lines in order from a goroutine of its own. Lines that are sent
// close together share one write, and a slow reader stalls only those who choose to wait.
type Outlet struct {
	done chan struct{}

	mu         sync.Mutex // guards the rest
	changed    sync.Cond
	lines      [][]byte
	size       int // of lines, and of those being written
	closed     bool
	neverBlock bool
}

// NewOutlet starts an outlet, which runs until it is closed or a write fails.
func NewOutlet(w io.Writer) *Outlet {
	o := &Outlet{done: make(chan struct{})}
	o.changed.L = &o.mu
	go o.run(bufio.NewWriterSize(w, 64<<10))
	return o
}

// Done is closed once all is written, or a write has failed.
func (o *Outlet) Done() <-chan struct{} { return o.done }

// Send queues the lines that are not nil, with nothing between them. It first
// waits while too much is queued.
func (o *Outlet) Send(lines ...[]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size > outletBuffer && !o.closed && !o.neverBlock {
		o.changed.Wait()
	}
	o.add(lines...)
}

// Offer queues a line without waiting, and reports whether it could.
func (o *Outlet) Offer(line []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size <= outletLimit && o.add(line)
}

func (o *Outlet) add(lines ...[]byte) bool {
	if o.closed {
		return false
	}
	for _, line := range lines {
		if line != nil {
			o.lines = append(o.lines, line)
			o.size += len(line)
		}
	}
	o.changed.Broadcast()
	return true
}

// StopBlocking frees senders from a reader that may never read again.
func (o *Outlet) StopBlocking() { o.set(&o.neverBlock) }

// Close lets the outlet finish what it holds, and drops whatever comes later.
func (o *Outlet) Close() { o.set(&o.closed) }

func (o *Outlet) set(flag *bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*flag = true
	o.changed.Broadcast()
}

func (o *Outlet) run(w *bufio.Writer) {
	defer close(o.done)
	defer o.Close()
	var lines [][]byte
	for written := 0; ; {
		if lines = o.take(lines[:0], written); len(lines) == 0 {
			return
		}
		written = 0
		for _, line := range lines {
			written += len(line)
			_, _ = w.Write(line) // Flush reports any error
			_ = w.WriteByte('\n')
		}
		clear(lines)
		if w.Flush() != nil {
			return
		}
	}
}

// take waits for lines, and gives spare in exchange for them.
func (o *Outlet) take(spare [][]byte, written int) (lines [][]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.size -= written
	o.changed.Broadcast()
	for len(o.lines) == 0 && !o.closed {
		o.changed.Wait()
	}
	lines, o.lines = o.lines, spare
	return lines
}

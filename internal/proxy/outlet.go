package proxy

import (
	"bufio"
	"io"
	"sync"
)

// outletRoom is how much may wait in an outlet before send blocks.
const outletRoom = 1 << 20

// outlet writes lines in order from a goroutine of its own. Lines that are sent
// close together share one write, and a slow reader stalls only those who choose to wait.
type outlet struct {
	done chan struct{} // closed once all is written, or a write has failed

	mu       sync.Mutex // guards the rest
	changed  sync.Cond
	lines    [][]byte
	size     int // of lines, and of those being written
	closed   bool
	unbarred bool
}

func newOutlet(w io.Writer) *outlet {
	o := &outlet{done: make(chan struct{})}
	o.changed.L = &o.mu
	go o.run(bufio.NewWriterSize(w, 64<<10))
	return o
}

// send queues the lines that are not nil, with nothing between them. It first
// waits for room.
func (o *outlet) send(lines ...[]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size > outletRoom && !o.closed && !o.unbarred {
		o.changed.Wait()
	}
	o.add(lines...)
}

// offer queues a line without waiting, and reports whether it could.
func (o *outlet) offer(line []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size <= maxInFlightBytes && o.add(line)
}

func (o *outlet) add(lines ...[]byte) bool {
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

// stopBlocking frees senders from a reader that may never read again.
func (o *outlet) stopBlocking() { o.set(&o.unbarred) }

// close lets the outlet finish what it holds, and drops whatever comes later.
func (o *outlet) close() { o.set(&o.closed) }

func (o *outlet) set(flag *bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*flag = true
	o.changed.Broadcast()
}

func (o *outlet) run(w *bufio.Writer) {
	defer close(o.done)
	defer o.close()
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
func (o *outlet) take(spare [][]byte, written int) (lines [][]byte) {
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

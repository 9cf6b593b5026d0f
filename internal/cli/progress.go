package cli

import (
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
)

const (
	progressDelay    = time.Second // quicker work shows nothing
	progressInterval = 200 * time.Millisecond
)

// progress counts long work on one line of a terminal. A nil one does nothing.
type progress struct {
	out    io.Writer
	format string
	count  int64
	due    time.Time
	width  int // of the line on the screen
}

// newProgress returns nil unless stderr is a terminal. format has a %d for the
// count. Call clear before printing anything else.
func (a *app) newProgress(format string) *progress {
	if !isTerminal(a.stderr) {
		return nil
	}
	return &progress{out: a.stderr, format: format, due: time.Now().Add(progressDelay)}
}

// newStreamProgress is for work that prints as it goes, which on a terminal is
// progress enough.
func (a *app) newStreamProgress(format string) *progress {
	if isTerminal(a.stdout) {
		return nil
	}
	return a.newProgress(format)
}

// step counts one more thing done.
func (p *progress) step() {
	if p == nil {
		return
	}
	p.count++
	if now := time.Now(); !now.Before(p.due) {
		line := fmt.Sprintf(p.format, p.count)
		fmt.Fprint(p.out, "\r", line)
		p.due, p.width = now.Add(progressInterval), len(line)
	}
}

// clear takes the line off the screen, with spaces so that any terminal can.
func (p *progress) clear() {
	if p != nil && p.width > 0 {
		fmt.Fprint(p.out, "\r", strings.Repeat(" ", p.width), "\r")
		p.width = 0
	}
}

// tracked counts the items of a sequence, and clears the line when it ends.
func tracked[T any](p *progress, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		defer p.clear()
		for item, err := range items {
			p.step()
			if !yield(item, err) {
				return
			}
		}
	}
}

package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/wait"
)

const (
	pollEvery = 250 * time.Millisecond
	// A file that only lost its last lines may be an edit or a stalled save.
	shortenedWait = 3 * time.Second
)

// Watch follows the file that last came from, which need not exist yet, and
// returns when ctx ends. It hands each good new version to apply. A version
// that is bad, blank, missing or half saved, or that apply refuses, changes
// nothing and goes to report once. Store, KeyFile and JSONL keep the values
// that the process started with; a change to them is reported too.
func Watch(ctx context.Context, last *Config, apply func(*Config) error, report func(error)) {
	if info, err := os.Stat(last.Path); last.Path == "" || err == nil && !info.Mode().IsRegular() {
		<-ctx.Done() // a pipe cannot be read twice
		return
	}
	w := watcher{good: last, apply: apply, report: report}
	for wait.For(ctx, pollEvery) {
		w.poll()
	}
}

type watcher struct {
	good   *Config
	apply  func(*Config) error
	report func(error)

	seen    version
	since   time.Time // when seen was first read
	settled bool      // seen has been applied or reported
}

// version is the outcome of one read. Contents are compared, not times or
// inodes, so that every way of saving a file looks the same.
type version struct {
	data []byte
	err  error
}

func (v version) equal(other version) bool {
	return bytes.Equal(v.data, other.data) && fmt.Sprint(v.err) == fmt.Sprint(other.err)
}

func readVersion(path string) version {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return version{err: &Error{File: path, Msg: "not a regular file"}}
	}
	data, err := readFile(path)
	return version{data, err}
}

func (w *watcher) poll() {
	now := readVersion(w.good.Path)
	if w.since.IsZero() || !now.equal(w.seen) {
		w.seen, w.since, w.settled = now, time.Now(), false
		return
	}
	if w.settled {
		return
	}
	var err error
	if w.settled, err = w.consider(now); err != nil {
		w.report(fmt.Errorf("%w; the last good configuration stays in force", err))
	}
}

// consider deals with a version that two polls agree on, unless it must wait longer.
func (w *watcher) consider(v version) (settled bool, err error) {
	switch {
	case errors.Is(v.err, fs.ErrNotExist) && w.good.blank:
		return true, nil
	case v.err != nil:
		return true, v.err
	case bytes.Equal(v.data, w.good.Source):
		return true, nil
	}
	path := w.good.Path
	next, err := Parse(path, v.data)
	if err == nil && next.blank {
		if w.good.blank {
			return true, nil
		}
		return true, &Error{File: path, Msg: `the file is empty (to lift every rule, write "rules: []")`}
	}
	switch line, midLine := cutShort(w.good.Source, v.data); {
	case midLine:
		return true, halfSaved(path, line)
	case line > 0 && time.Since(w.since) < shortenedWait:
		return false, nil
	case err != nil:
		return true, err
	}
	pending := next.keepStartupKeys(w.good)
	next.inherited, next.onceHandedOut = w.good.ServerEnviron(), w.good.handedOut()
	if err := w.apply(next); err != nil {
		return true, err
	}
	w.good = next
	if len(pending) > 0 {
		w.report(&Error{File: path, Msg: "a change to " + strings.Join(pending, ", ") + " needs a restart; the rest is in force"})
	}
	return true, nil
}

func halfSaved(path string, line int) error {
	return &Error{File: path, Line: line, Msg: "the file stops in the middle of this line, as if half saved (if that is meant, end the line)"}
}

// cutShort returns the line on which data stops if it is only the beginning of
// good, and otherwise 0.
func cutShort(good, data []byte) (line int, midLine bool) {
	whole, _ := decodeText(good)
	part, _ := decodeText(data)
	line = 1 + strings.Count(part, "\n")
	switch rest, ok := strings.CutPrefix(whole, part); {
	case ok && rest != "":
		return line, !strings.HasSuffix(part, "\n") && rest[0] != '\n'
	case !ok && bytes.HasPrefix(good, data): // cut inside a character
		return line, true
	}
	return 0, false
}

// keepStartupKeys puts back the settings that only a restart can change, and
// names those that differed.
func (c *Config) keepStartupKeys(running *Config) (pending []string) {
	keep := func(key string, next *string, old string) {
		if *next != old {
			*next, pending = old, append(pending, key)
		}
	}
	keep("store", &c.Store, running.Store)
	keep("key_file", &c.KeyFile, running.KeyFile)
	keep("jsonl", &c.JSONL, running.JSONL)
	return pending
}

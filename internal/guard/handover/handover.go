// Package handover keeps a call between the hook that admits it and whoever ends
// it: the next hook, a wrapper, or a sweep. Each call is a file in the home, so
// that a read needs no store. Its name has all that a search compares, and
// whoever renames it first owes the call its row. The file is emptied only once
// that is written, so that a sweep can stand in for a taker that has died.
package handover

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/decklog/decklog/internal/agent"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/sealed"
)

const (
	maxAge  = 24 * time.Hour // of a call whose agent lives on
	doneAge = time.Minute    // for which a repeated event is recognised
)

// State is where a call stands. That of a refused call is the refusal's code.
type State string

// The states of a call that was let through.
const (
	Open    State = "open"    // nobody has written its row
	Taken   State = "taken"   // a wrapper or a sweep has taken it, and the after event may yet come
	Relayed State = "relayed" // the same of a gateway, whose marks are not the run's
	Done    State = "done"
)

// Key is what a call is found by. Each part is a Digest.
type Key struct{ Session, Tool, Call, Input string }

// Digest makes text fit for a file's name. That of no text is empty.
func Digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// Entry is the name of a call's file.
type Entry struct {
	ID string // the row's
	Key
	State State
}

// Waiting reports whether the call's after event may yet come.
func (e Entry) Waiting() bool { return e.State == Open || e.State == Taken || e.State == Relayed }

func (e Entry) name() string {
	return strings.Join([]string{e.ID, e.Session, e.Tool, e.Call, e.Input, string(e.State)}, ".")
}

// Call is what a hook has done for an open call. Nothing in it is unredacted.
type Call struct {
	Row      *calllog.Row `json:"-"` // with no outcome yet
	Sealed   sealed.Box   // the row's, which its JSON lacks
	Admitted time.Time
	Agent    agent.Process
	Subagent bool          // it can outlast its session's turn
	Folder   string        // where it runs
	Session  string        // whose limits it counts under
	Names    []policy.Name // what it may be as an MCP tool
	Known    bool          // whoever guards it next has announced it under the client's name

	Intended bool               // the trail has its intent
	Approved string             // the rule under which a person approved it
	Charged  []string           // the IDs of limits
	Charges  []admission.Charge // to give back if it does not run

	path  string       // of its file, once taken
	taker *flock.Flock // shows that whoever took it still lives
}

type file struct {
	Call *Call
	Row  jsontext.Value
}

// Folder holds the calls of one store. It is safe for concurrent use.
type Folder struct {
	dir     string
	missing atomic.Pointer[time.Time] // when there was last seen to be no folder
}

// In returns a store's folder in a home. It creates nothing.
func In(h home.Home, storeID string) *Folder {
	return &Folder{dir: filepath.Join(h.Hooks(), calllog.StorePrefix(h.Journals(), storeID)+"calls")}
}

func (f *Folder) path(e Entry) string { return filepath.Join(f.dir, e.name()) }

// List returns the entries, newest first.
func (f *Folder) List() (entries []Entry) {
	// No hook starts and ends this fast, so a busy wrapper in a home without hooks need not look.
	const tooBrief = 2 * time.Millisecond
	if at := f.missing.Load(); at != nil && time.Since(*at) < tooBrief {
		return nil
	}
	now := time.Now()
	files, err := os.ReadDir(f.dir)
	if err != nil {
		f.missing.Store(&now)
	}
	for _, file := range slices.Backward(files) {
		if p := strings.Split(file.Name(), "."); len(p) == 6 {
			entries = append(entries, Entry{p[0], Key{p[1], p[2], p[3], p[4]}, State(p[5])})
		}
	}
	return entries
}

// Put adds an entry. Only an open one has a call.
func (f *Folder) Put(e Entry, c *Call) (err error) {
	var data []byte
	if c != nil {
		if data, err = json.Marshal(file{c, c.Row.AppendJSON(nil, true)}, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
			return err
		}
	}
	return write(f.path(e), data)
}

func write(path string, data []byte) error {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // the write tells
	err := os.WriteFile(path, data, 0o600)
	if err != nil {
		os.Remove(path)
	}
	return err
}

// Read returns an entry's call, or nil if it has its row or is not whole.
func (f *Folder) Read(e Entry) *Call {
	var content file
	data, err := os.ReadFile(f.path(e))
	if err != nil || json.Unmarshal(data, &content, jsontext.AllowDuplicateNames(true)) != nil || content.Call == nil {
		return nil
	}
	if content.Call.Row, err = calllog.ParseRow(content.Row); err != nil {
		return nil
	}
	content.Call.Row.Sealed = content.Call.Sealed
	return content.Call
}

// Take gives an entry another state, unless a live process has it or was first.
// If it returns a call, this process owes that its row, and must then call Release.
func (f *Folder) Take(e Entry, to State) (_ *Call, taken bool) {
	lock := flock.New(filepath.Join(f.dir, e.ID+".lock"), flock.SetPermissions(0o600))
	if held, _ := lock.TryLock(); !held {
		return nil, false
	}
	from := f.path(e)
	e.State = to
	if taken = os.Rename(from, f.path(e)) == nil; taken {
		if c := f.Read(e); c != nil {
			c.path, c.taker = f.path(e), lock
			return c, true
		}
	}
	discard(lock)
	return nil, taken
}

// Release forgets a call that was taken, so that nobody else writes its row.
func (c *Call) Release() {
	if c.taker != nil {
		_ = os.Truncate(c.path, 0) // or else it goes with the file
		discard(c.taker)
		c.taker = nil
	}
}

func discard(lock *flock.Flock) {
	os.Remove(lock.Path())
	lock.Close()
}

// Lock makes hooks that are handed the same event take turns. If it cannot, they do not.
func (f *Folder) Lock(ctx context.Context, k Key) (unlock func()) {
	_ = os.MkdirAll(f.dir, 0o700)
	lock := flock.New(filepath.Join(f.dir, k.Session+k.Call+".lock"), flock.SetPermissions(0o600))
	_, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
	return func() { discard(lock) }
}

// Abandoned returns the open entries, admitted at least grace ago, whose after
// event is not going to come, and those whose taker has not written their row.
func (f *Folder) Abandoned(grace time.Duration) []Entry {
	return slices.DeleteFunc(f.List(), func(e Entry) bool {
		c := f.Read(e)
		if c == nil || e.State != Open {
			return c == nil
		}
		return grace > 0 && time.Since(c.Admitted) < grace || time.Since(c.Admitted) < maxAge && !c.Agent.Ended()
	})
}

// Tidy removes the files that nobody will look for.
func (f *Folder) Tidy() {
	files, _ := os.ReadDir(f.dir) // the next sweep tries again
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			continue
		}
		keep, state := doneAge, State(strings.TrimPrefix(filepath.Ext(file.Name()), "."))
		if (Entry{State: state}).Waiting() || state == "lock" || info.Size() > 0 {
			keep = 2 * maxAge // a call that a sweep has left this long is damaged
		}
		if time.Since(info.ModTime()) > keep {
			os.Remove(filepath.Join(f.dir, file.Name()))
		}
	}
	f.tidyWrappers()
}

package bundle

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/store"
)

// actor says who an id stood for, from an entry on.
type actor struct {
	ID   string `json:"actor"`
	From int64  `json:"from_entry,omitzero"`
	Name string `json:"name,omitempty"`
	Is   string `json:"is"`
}

// keyActor reads what an entry about an API key says of it.
func keyActor(e *audit.Entry) actor {
	a := actor{ID: e.Subject, From: e.Index, Is: "an API key " + e.Reason}
	if e.Kind == audit.KeyRevoked {
		a.Is += ", revoked"
	}
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(e.Reason, "named ")) // without a name the id will do
	a.Name, _ = strconv.Unquote(quoted)
	return a
}

// actors holds what each id stood for, oldest first.
type actors map[string][]actor

// at names the actor of an entry as they were then.
func (all actors) at(e *audit.Entry) string {
	for _, a := range slices.Backward(all[e.Actor]) {
		if a.From <= e.Index && a.Name != "" {
			return fmt.Sprintf("%s (%s)", a.Name, a.ID)
		}
	}
	return e.Actor
}

// Step is one in the life of an approval.
type Step struct {
	audit.Entry
	By string `json:"by"` // the actor, with their name at the time
}

func (all actors) step(e *audit.Entry) Step {
	s := Step{*e, all.at(e)}
	if s.By == "" && e.Kind == audit.Approved {
		s.By = "the rule itself"
	}
	return s
}

// notePerson adds an entry's actor under the name that they had then, unless that is how they were last listed.
func (w *writer) notePerson(e *audit.Entry) error {
	if e.Actor == "" {
		return nil
	}
	names, known := w.names[e.Actor]
	if !known {
		present, presentErr := w.request.Store.DisplayName(w.ctx, w.Workspace, e.Actor)
		former, err := w.request.Store.FormerNames(w.ctx, w.Workspace, e.Actor)
		if err := errors.Join(presentErr, err); err != nil {
			return err
		}
		names = slices.Concat(former, []store.FormerName{{Name: present}})
		w.names[e.Actor] = names
	}
	name := names[sort.Search(len(names)-1, func(i int) bool { return names[i].Until.After(e.Time) })].Name
	if listed := w.Actors[e.Actor]; len(listed) == 0 || listed[len(listed)-1].Name != name {
		a := actor{ID: e.Actor, From: e.Index, Name: name, Is: "a user of the machine, or a subject of the identity provider"}
		if name != "" {
			a.Is = "known by this name at the time"
		}
		w.Actors[e.Actor] = append(listed, a)
	}
	return nil
}

func (w *writer) actors(out io.Writer) error {
	lines := jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true))
	for _, id := range slices.Sorted(maps.Keys(w.Actors)) {
		for _, a := range w.Actors[id] {
			if err := json.MarshalEncode(lines, a); err != nil {
				return err
			}
		}
	}
	return nil
}

func readActors(r io.Reader) (actors, error) {
	all, lines := actors{}, jsontext.NewDecoder(io.LimitReader(r, maxListed))
	for {
		var a actor
		if err := json.UnmarshalDecode(lines, &a); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all[a.ID] = append(all[a.ID], a)
	}
}

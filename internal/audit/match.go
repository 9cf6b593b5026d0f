package audit

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/decklog/decklog/internal/human"
)

// maxInput is the largest frame that the proxy relays.
const maxInput = 64 << 20

// ReadInput reads a call's arguments from a file, for Match.
func ReadInput(r io.Reader) ([]byte, error) {
	text, err := human.ReadText(r, maxInput)
	if err != nil {
		return nil, err
	}
	return Canonical(nil, text)
}

// Match reports whether arguments are the input behind an entry, under one of the keys. An entry with
// no input digest, such as an outcome, is judged by the intent of its call.
func (t Trail) Match(ctx context.Context, index int64, arguments []byte, keys ...*Keys) (bool, error) {
	e, err := t.entry(ctx, index)
	if err != nil {
		return false, err
	}
	input := e.Input
	if input == "" && e.Call != "" {
		if input, err = t.inputOfCall(ctx, e.Call); err != nil {
			return false, err
		}
	}
	if input == "" {
		return false, fmt.Errorf("entry %d is of kind %.40q and has no input to compare with", index, e.Kind)
	}
	return slices.ContainsFunc(keys, func(k *Keys) bool { return input == k.Input(arguments) }), nil
}

func (t Trail) entry(ctx context.Context, index int64) (Entry, error) {
	for r, err := range t.Store.Entries(ctx, t.Workspace, Query{From: index, Limit: 1}) {
		if err != nil {
			return Entry{}, err
		}
		if r.Index == index {
			return r.whole()
		}
	}
	return Entry{}, fmt.Errorf("workspace %q has no entry %d", t.Workspace, index)
}

func (t Trail) inputOfCall(ctx context.Context, id string) (Digest, error) {
	for r, err := range t.Store.Entries(ctx, t.Workspace, Query{Call: id}) {
		if err != nil {
			return "", err
		}
		if e, err := r.whole(); err != nil || e.Kind == Intent {
			return e.Input, err
		}
	}
	return "", nil
}

// whole is Entry, for a record that agrees with its own hash and columns.
func (r Record) whole() (Entry, error) {
	e, err := r.Entry()
	if err == nil && (!endsInOwnHash(r.Line) || e.Index != r.Index || e.topic() != r.Topic) {
		return Entry{}, entryFault(r.Index, "was changed; verify the trail")
	}
	return e, err
}

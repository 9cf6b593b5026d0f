package approval

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/policy"
)

// Shown is an approval with its input, which is nil once removed.
type Shown struct {
	Approval
	Arguments jsontext.Value  `json:"arguments"`
	Marks     []policy.Mark   `json:"marks,omitempty"` // those that its run or caller has now
	Help      definition.Help `json:"help,omitzero"`
}

// Show returns what a person decides on. The input is in canonical form: that is
// what the approval is bound to, and in it no letter can hide behind an escape.
func (d *Desk) Show(ctx context.Context, workspace, id string) (Shown, error) {
	a, err := d.Get(ctx, workspace, id)
	if err != nil {
		return Shown{}, err
	}
	shown := Shown{Approval: a}
	if a.Holder != "" {
		if shown.Marks, err = d.store.Marks(ctx, workspace, a.Holder); err != nil {
			return Shown{}, fmt.Errorf("approval %s: %w", id, err)
		}
	}
	input, err := d.input(ctx, a)
	if errors.Is(err, ErrRemoved) {
		return shown, nil
	}
	if err != nil {
		return Shown{}, fmt.Errorf("approval %s: %w", id, err)
	}
	if shown.Arguments, err = audit.Canonical(nil, input); err != nil {
		return Shown{}, err
	}
	sealed, err := d.store.Definition(ctx, workspace, a.Server, a.Tool, a.Definition)
	shown.Help = d.tools.Describe(sealed, shown.Arguments)
	return shown, err
}

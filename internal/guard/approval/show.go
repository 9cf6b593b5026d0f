package approval

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/audit"
)

// Shown is an approval with its input, which is nil once removed.
type Shown struct {
	Approval
	Arguments jsontext.Value `json:"arguments"`
}

// Show returns what a person decides on. The input is in canonical form: that is
// what the approval is bound to, and in it no letter can hide behind an escape.
func (d *Desk) Show(ctx context.Context, workspace, id string) (Shown, error) {
	a, err := d.Get(ctx, workspace, id)
	if err != nil {
		return Shown{}, err
	}
	input, err := d.input(ctx, a)
	if errors.Is(err, ErrRemoved) {
		return Shown{Approval: a}, nil
	}
	if err != nil {
		return Shown{}, fmt.Errorf("approval %s: %w", id, err)
	}
	input, err = audit.Canonical(nil, input)
	return Shown{a, input}, err
}

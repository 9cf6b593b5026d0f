package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/record/sealed"
	"github.com/decklog/decklog/internal/store"
	"github.com/decklog/decklog/internal/wire"
)

// reveal puts a call's whole bodies in place of its row's cleaned ones.
func (a *app) reveal(ctx context.Context, s *store.Store, row *calllog.Row) error {
	if _, err := a.storeKey(ctx, s); err != nil {
		return fmt.Errorf("call %s was not revealed: %w", row.ID, err)
	}
	bodies, err := s.Reveal(ctx, row, call.User())
	if errors.Is(err, store.ErrNotSealed) {
		err = fmt.Errorf("%w; its tool was not under `bodies: sealed`, or they are no longer kept", err)
	}
	if err != nil {
		return fmt.Errorf("call %s was not revealed: %w", row.ID, err)
	}
	a.notef("The audit trail has noted this reveal.")
	whole := func(name string, b sealed.Body, cleaned redact.Body) redact.Body {
		if b.TooLarge() {
			a.notef("Too large to be sealed, and shown cleaned: the %s, of %s. The limit is %d MiB.", name, human.Bytes(b.Size), sealed.MaxBody>>20)
			return cleaned
		}
		return redact.Stored(printableJSON(b.JSON))
	}
	row.Arguments, row.Result = whole("arguments", bodies.Arguments, row.Arguments), whole("result", bodies.Result, row.Result)
	row.Truncated = bodies.Arguments.TooLarge() || bodies.Result.TooLarge()
	return nil
}

func (a *app) mentionSealed(ctx context.Context, s *store.Store, row *calllog.Row) {
	if is, _ := s.IsSealed(ctx, row.ID); is { // a store that is read as an older version left it has none
		a.notef("Its whole bodies are sealed. %s prints them, and notes that in the audit trail.", a.hint("show "+row.ID+" --reveal"))
	}
}

// printableJSON takes the spacing out of a body. One that is malformed, or too deep to indent, becomes a string.
func printableJSON(body jsontext.Value) []byte {
	if len(body) > 0 && (wire.Depth(body) > wire.MaxDepth || body.Compact() != nil) {
		return wire.Quote(string(body))
	}
	return body
}

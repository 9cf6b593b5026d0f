package guard

import (
	"bytes"
	"context"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/wire"
)

// An agent that reads a masked file and saves it again would replace a secret with
// its placeholder. So a caller who has been given one cannot write it for a while.
const (
	placeholderLife = 24 * time.Hour
	maxPlaceholders = 100_000
)

// givenPlaceholder is one that masking has put in a caller's result.
type givenPlaceholder struct{ workspace, caller, text string }

// maskResult masks a response as the rules ask, and notes the placeholders that this adds.
func (f *Flight) maskResult(response wire.Frame) wire.Frame {
	shown := masked(response, f.decision.Mask)
	if f.decision.Mask == redact.Nothing || bytes.Equal(shown.Raw, response.Raw) {
		return shown
	}
	for _, text := range redact.Placeholders {
		if bytes.Count(shown.Raw, []byte(text)) > bytes.Count(response.Raw, []byte(text)) {
			f.guard.placeholders.Put(givenPlaceholder{f.row.Workspace, f.Caller.identity(), text}, time.Now())
		}
	}
	return shown
}

// keepsMaskedValues refuses a call that may store a placeholder which its caller was given.
func (f *Flight) keepsMaskedValues(context.Context) *refusal {
	if !f.effects.Has(call.Write) && !f.effects.Has(call.Destructive) {
		return nil
	}
	for _, text := range redact.Placeholders {
		at, given := f.guard.placeholders.Find(givenPlaceholder{f.row.Workspace, f.Caller.identity(), text})
		if given && time.Since(at) < placeholderLife && bytes.Contains(f.Arguments, []byte(text)) {
			return refusef(call.InvalidArguments, "The arguments hold %q, which stands for a value that was masked in an earlier result. "+
				"Saving it could destroy the real value, so the tool did not run. Change only the parts around it, or word the text without it.", text)
		}
	}
	return nil
}

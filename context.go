package decklog

import (
	"context"

	"github.com/decklog/decklog/internal/guard"
)

// CallID returns the id of the call whose handler got ctx, or "" outside one.
func CallID(ctx context.Context) string { return guard.NotesFrom(ctx).ID() }

// AddRecord puts kind:id among the call's records, so that "decklog logs --record"
// finds it. kind is snake_case. An id that looks like a secret or personal data is
// dropped, as is any past the thousandth. Outside a call it does nothing.
func AddRecord(ctx context.Context, kind, id string) { guard.NotesFrom(ctx).AddRecord(kind, id) }

// SetErrorCode gives the row's tool_code, should the handler go on to fail. A code
// that is not short snake_case is dropped. Outside a call it does nothing.
func SetErrorCode(ctx context.Context, code string) { guard.NotesFrom(ctx).SetCode(code) }

package admission

import (
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// Task is what a task inherits from the call that started it.
type Task struct {
	Owner   string // the caller's key, or else its user
	Call    string // the id of the call's row
	Tool    string
	Effects call.EffectSet
	Mask    redact.Level
	Audited bool // the call has an intent in the audit trail
}

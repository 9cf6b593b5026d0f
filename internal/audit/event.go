// Package audit defines the audit trail: its entries, the hash chain that
// links them, signed checkpoints, and the verifier. docs/reference/audit.md gives the
// formats.
package audit

import (
	"time"

	"github.com/decklog/decklog/internal/call"
)

// Event is something that happened, before it has a place in a chain. Empty
// fields are left out of its entry.
type Event struct {
	Time       time.Time   `json:"ts"` // zero means the moment it is appended
	Kind       Kind        `json:"kind"`
	Call       string      `json:"call,omitempty"` // the id of the row in the call log
	Server     string      `json:"server,omitempty"`
	Tool       string      `json:"tool,omitempty"`
	Effect     call.Effect `json:"effect,omitempty"`
	Actor      string      `json:"actor,omitempty"` // an OS user, key id or OAuth subject; kept unmasked
	Approval   string      `json:"approval,omitempty"`
	Rule       string      `json:"rule,omitempty"`
	Input      Digest      `json:"input,omitempty"` // from Keys.Input, or Match cannot test it
	Response   Digest      `json:"response,omitempty"`
	Definition Digest      `json:"definition,omitempty"`
	Policy     Digest      `json:"policy,omitempty"`
	PolicyText string      `json:"policy_text,omitempty"` // from TextHash
	Outcome    Outcome     `json:"outcome,omitempty"`
	Error      call.Code   `json:"error,omitempty"`
	Subject    string      `json:"subject,omitempty"` // what an administrative entry is about
	Reason     string      `json:"reason,omitempty"`
	OldKey     string      `json:"old_key,omitempty"` // these three are from HandOver
	NewKey     string      `json:"new_key,omitempty"`
	Signature  string      `json:"signature,omitempty"`
}

// Kind says what an entry records.
type Kind string

// The life of a call that may change something.
const (
	Intent Kind = "intent"  // it is about to be forwarded
	Result Kind = "outcome" // it ended
	Late   Kind = "late"    // the tool finished after a timeout or a cancel
)

// The life of an approval.
const (
	ApprovalOpened Kind = "approval_opened"
	Approved       Kind = "approved"
	Denied         Kind = "denied"
	Expired        Kind = "expired"
)

// Administration.
const (
	PolicyChanged    Kind = "policy_changed"
	ToolPinned       Kind = "tool_pinned"
	ToolChanged      Kind = "tool_changed"
	Paused           Kind = "paused"
	Resumed          Kind = "resumed"
	MarkCleared      Kind = "mark_cleared"
	KeyCreated       Kind = "key_created"
	KeyRenamed       Kind = "key_renamed"
	KeyRevoked       Kind = "key_revoked"
	SubjectBlocked   Kind = "subject_blocked"
	SubjectUnblocked Kind = "subject_unblocked"
	Rekeyed          Kind = "key_file_replaced"
	SignedIn         Kind = "signed_in" // to the remote server that is the Subject
	SignedOut        Kind = "signed_out"
	Revealed         Kind = "revealed"           // a call's sealed bodies were shown
	Restored         Kind = "restored"           // from the backup that is the Subject
	Erased           Kind = "erased"             // the Subject has the record's kind, but never its id
	Acknowledged     Kind = "break_acknowledged" // a person accepted a trail that lost or changed entries
)

// Outcome says what became of a call whose intent was recorded.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"  // the server said so
	Unknown   Outcome = "unknown" // no answer came; the tool may have run
	NotRun    Outcome = "not_run" // it never reached the server
)

package audit

import (
	"encoding/hex"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact"
)

const (
	timeLayout = "2006-01-02T15:04:05.000000Z"

	// maxField bounds each text of an entry, which is kept for good.
	maxField = 1024
	// usualLine is the size of an intent, so that most lines take one allocation.
	usualLine = 640
)

// Head is where a chain ends. The zero value is an empty chain.
type Head struct {
	Size int64 `json:"size"`
	Hash Hash  `json:"hash"` // of the last entry
}

// Append makes the chain's next entry and moves the head past it.
func (h *Head) Append(workspace string, e Event) Record {
	e.clean()
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	h.Size++

	line := append(make([]byte, 0, usualLine), `{"index":`...)
	line = strconv.AppendInt(line, h.Size, 10)
	line = appendField(line, `,"workspace":`, workspace)
	line = append(e.Time.UTC().AppendFormat(append(line, `,"ts":"`...), timeLayout), '"')
	line = appendField(line, `,"kind":`, e.Kind)
	line = appendField(line, `,"call":`, e.Call)
	line = appendField(line, `,"server":`, e.Server)
	line = appendField(line, `,"tool":`, e.Tool)
	line = appendField(line, `,"effect":`, e.Effect)
	line = appendField(line, `,"actor":`, e.Actor)
	line = appendField(line, `,"approval":`, e.Approval)
	line = appendField(line, `,"rule":`, e.Rule)
	line = appendField(line, `,"input":`, e.Input)
	line = appendField(line, `,"response":`, e.Response)
	line = appendField(line, `,"definition":`, e.Definition)
	line = appendField(line, `,"policy":`, e.Policy)
	line = appendField(line, `,"policy_text":`, e.PolicyText)
	line = appendField(line, `,"outcome":`, e.Outcome)
	line = appendField(line, `,"error":`, e.Error)
	line = appendField(line, `,"subject":`, e.Subject)
	line = appendField(line, `,"reason":`, e.Reason)
	line = appendField(line, `,"old_key":`, e.OldKey)
	line = appendField(line, `,"new_key":`, e.NewKey)
	line = appendField(line, `,"signature":`, e.Signature)
	line = append(hex.AppendEncode(append(line, `,"prev":"`...), h.Hash[:]), '"')

	h.Hash = leafHash(line)
	return Record{Index: h.Size, Topic: e.topic(), Line: appendHash(line, h.Hash)}
}

func appendField[T ~string](line []byte, name string, value T) []byte {
	if value == "" {
		return line
	}
	line, _ = jsontext.AppendQuote(append(line, name...), value) // invalid UTF-8 is written as U+FFFD
	return line
}

// clean masks and bounds the texts that come from outside. Nothing can be
// taken out of a chain later, so this does not rely on the caller.
func (e *Event) clean() {
	e.Server = bound(redact.Label(e.Server))
	e.Tool = bound(redact.Label(e.Tool))
	e.Subject = bound(redact.Text(e.Subject))
	e.Reason = bound(redact.Text(e.Reason))
	e.Call = bound(e.Call)
	e.Actor = bound(e.Actor)
	e.Rule = bound(e.Rule)
}

// bound returns text that reads back the same from JSON and from any database,
// and is safe on a terminal: an export cannot be escaped later, being hashed.
func bound(s string) string { return human.Cut(human.Printable(s), maxField) }

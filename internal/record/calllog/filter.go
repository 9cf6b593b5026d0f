package calllog

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
)

// None, as a Filter's Server, Key or Client, selects the rows that have none.
const None = "(none)"

// Filter selects rows. A row must meet every field that is set.
type Filter struct {
	Workspace string    // a store insists on one
	Owner     string    // the key id or subject that a reader is limited to; no parameter sets it
	Since     time.Time // inclusive
	Until     time.Time // exclusive
	Tool      string
	Server    string
	Effect    call.Effect
	Failed    bool
	Succeeded bool
	Error     string // our code, or the tool's own
	Status    int
	Source    Source
	Key       string // a key's id or a user; a store also takes a key's name
	Session   string
	Trace     string // in either case
	Record    string // "order:7", or "7" of any kind
	Changes   bool   // see Row.Changed
	Run       string
	Client    string
	Project   string
	Grep      string // it needs the row's bodies

	TooManyRecords bool
}

// Match reports whether the filter selects the row.
func (f Filter) Match(r *Row) bool {
	return allows(f.Workspace, r.Workspace) &&
		allows(f.Owner, r.KeyID) &&
		(f.Since.IsZero() || !r.Time.Before(f.Since)) &&
		(f.Until.IsZero() || r.Time.Before(f.Until)) &&
		allowsName(f.Tool, r.Tool) &&
		allowsName(f.Server, cmp.Or(r.Server, None)) &&
		allows(f.Effect, r.Effect) &&
		(!f.Failed || r.Error != "") &&
		(!f.Succeeded || r.OK()) &&
		(allows(f.Error, string(r.Error)) || f.Error == r.ToolCode) &&
		allows(f.Status, r.HTTPStatus) &&
		allows(f.Source, r.Source) &&
		(allows(f.Key, cmp.Or(r.KeyID, r.User, None)) || f.Key == r.User) &&
		allows(f.Session, r.Session) &&
		(f.Trace == "" || strings.EqualFold(f.Trace, r.TraceID)) &&
		(f.Record == "" || slices.ContainsFunc(r.Records, f.namesRecord)) &&
		(!f.Changes || r.Changed()) &&
		allows(f.Run, r.RunID) &&
		allows(f.Client, cmp.Or(r.Client, None)) &&
		allows(f.Project, r.Project) &&
		(!f.TooManyRecords || r.HasTooManyRecords()) &&
		(f.Grep == "" || f.findsText(r))
}

func allows[T comparable](want, got T) bool {
	var unset T
	return want == unset || want == got
}

func allowsName(want, got string) bool {
	return allows(want, got) || human.WithoutJoiners(want) == human.WithoutJoiners(got)
}

func (f Filter) namesRecord(record string) bool {
	kind, id, _ := strings.Cut(record, ":")
	// A table that SQL names without quotes is recorded in lower case.
	return f.Record == record || f.Record == id || kind == "table" && strings.ToLower(f.Record) == record
}

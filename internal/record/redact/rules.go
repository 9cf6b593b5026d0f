package redact

// Rules adjusts redaction for one tool. The zero value is the default.
type Rules struct {
	Keep    []string // keys that the key rules leave alone
	Redact  []string // keys whose values always go
	Prose   Prose
	Bodies  Bodies
	Records []RecordPath // where record ids are; empty means find them by key
}

// Prose says which plain text of a result is kept.
type Prose uint8

// The choices for prose.
const (
	ProseErrors Prose = iota // only a failed call's, masked
	ProseMasked              // all of it, masked
	ProseNone
)

// Bodies says how much of the arguments and the result is kept.
type Bodies uint8

// The choices for bodies.
const (
	BodiesCleaned Bodies = iota
	BodiesCount          // a mark and the number of items
	BodiesNone
)

// RecordPath says where the ids of one kind of record are.
type RecordPath struct {
	Kind     string
	InResult bool     // otherwise in the arguments
	Keys     []string // from the top down; lists on the way are entered
}

// Level says what is masked in the result that a client receives.
type Level uint8

// The levels, lightest first.
const (
	Nothing Level = iota
	Secrets
	All
)

package policy

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact"
)

// reading is what a call names. All that is decided of one call shares it.
type reading struct {
	meaning.Reading
	redacted bool // what is unknown may be so because the log did not keep it

	flows, maybeFlows call.Flow
	flowsKnown        bool
}

// read examines the call when a condition first asks.
func (c *Call) read(past bool) *reading {
	if c.reading != nil {
		return c.reading
	}
	c.reading = new(reading)
	arguments := c.Arguments
	if past && redact.Altered(arguments) {
		c.reading.redacted = true
		if arguments[0] == '"' || bytes.Contains(arguments, []byte(`"[cut`)) { // whole values are missing
			c.reading.Opaque = true
			return c.reading
		}
		arguments = markPattern().ReplaceAllFunc(arguments, markAsUnknown)
	}
	setting := meaning.Setting{
		Base: c.Base, Local: c.Base.Dir != "", Project: c.Project,
		Tool: c.Tool, Effect: (c.Effects | c.Effect.Set()).Heaviest(), Declared: c.Declared,
	}
	c.reading.Reading = meaning.Examine(arguments, setting)
	if c.Roams && c.Project != "" && bytes.Contains(arguments, []byte("..")) {
		setting.Dir, setting.Local = c.Project+strings.Repeat("/…", 8), false
		c.reading.forgetClimbing(meaning.Examine(arguments, setting).Accesses)
	}
	return c.reading
}

// forgetClimbing makes unknown each path that leaves the project from its top, but not from deep inside it.
func (r *reading) forgetClimbing(fromInside []meaning.Access) {
	for i := range r.Accesses {
		if len(fromInside) != len(r.Accesses) || fromInside[i].InProject != r.Accesses[i].InProject {
			r.Accesses[i].Path, r.redacted = meaning.Unknown, true
		}
	}
}

// moves says whether the call has one of some flows.
func (e *evaluation) moves(flows call.Flow) verdict {
	c := &e.call
	r := c.read(e.past != nil)
	if !r.flowsKnown {
		tool := meaning.Tool{Server: c.Server, Name: c.Tool, Effects: c.Effects | c.Effect.Set(), OpenWorld: c.OpenWorld}
		r.flows, r.maybeFlows = meaning.Flows(tool, c.Arguments, &r.Reading)
		r.flowsKnown = true
	}
	switch {
	case r.flows&flows != 0:
		return holds
	case r.maybeFlows&flows == 0:
		return fails
	case r.redacted:
		return undecided
	}
	return unevaluable
}

var markPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[[a-z]+(: [\w ]*)?\]`) })

func markAsUnknown(mark []byte) []byte {
	switch {
	case string(mark) == "[cut]": // any command or statement may have followed
		return []byte(meaning.Unknown + `\n` + meaning.Unknown)
	case redact.Altered(mark):
		return []byte(meaning.Unknown)
	}
	return mark
}

// has reports whether one of the readingNames has anything in it.
func (r *reading) has(name string) bool {
	sizes := [...]int{len(r.Accesses), len(r.Commands), len(r.Statements), len(r.Hosts)}
	return r.Opaque || sizes[slices.Index(readingNames[:], name)] > 0
}

package calllog

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
)

// Param describes a filter as people name it: in a flag, a URL or a tool's arguments.
type Param struct {
	Name   string
	Help   string   // a word in backquotes names the value
	Values []string // the usual values, where they can be listed
	Switch bool     // it is true or false

	set func(f *Filter, value string, now time.Time) error
}

// Params lists the filters. The workspace is not one: it depends on who asks.
func Params() []Param {
	return []Param{
		{Name: "since", Help: "calls from this `TIME` on: 90m, 7d, a date, or RFC 3339", set: func(f *Filter, v string, now time.Time) (err error) {
			f.Since, err = human.ParseTime(v, now)
			return err
		}},
		{Name: "until", Help: "calls before this `TIME`; a date means the start of that day", set: func(f *Filter, v string, now time.Time) (err error) {
			f.Until, err = human.ParseTime(v, now)
			return err
		}},
		{Name: "tool", Help: "calls of the tool with this `NAME`", set: asText(func(f *Filter) *string { return &f.Tool })},
		{Name: "server", Help: "calls to the server with this `NAME`", set: asText(func(f *Filter) *string { return &f.Server })},
		{Name: "effect", Help: "calls with this `EFFECT`: read, write, send or destructive", Values: human.Words(call.Effects()), set: setEffect},
		{Name: "failed", Help: "calls that were refused or failed", Switch: true, set: asSwitch(func(f *Filter) *bool { return &f.Failed })},
		{Name: "error", Help: "calls that failed with this `CODE`, ours or the tool's own", Values: human.Words(call.Errors()), set: asText(func(f *Filter) *string { return &f.Error })},
		{Name: "status", Help: "calls with this `STATUS`: ok, failed, or an HTTP status", Values: []string{"ok", "failed"}, set: setStatus},
		{Name: "source", Help: "calls from this `SOURCE`: mcp, rest or hook", Values: human.Words([]Source{MCP, REST, Hook}), set: setSource},
		{Name: "key", Help: "calls by the key with this `NAME` or id, or by this user", set: asText(func(f *Filter) *string { return &f.Key })},
		{Name: "session", Help: "calls in the session with this `ID`", set: asText(func(f *Filter) *string { return &f.Session })},
		{Name: "trace", Help: "calls in the trace with this `ID` or traceparent", set: setTrace},
		{Name: "record", Help: "calls that named or created this `RECORD`: order:7, file:PATH, table:NAME, or 7 of any kind", set: asText(func(f *Filter) *string { return &f.Record })},
		{Name: "changes", Help: "calls that reached their tool and were not reads", Switch: true, set: asSwitch(func(f *Filter) *bool { return &f.Changes })},
		{Name: "run", Help: "calls in the agent's run with this `ID`", set: asText(func(f *Filter) *string { return &f.Run })},
		{Name: "client", Help: "calls from the client with this `NAME`", set: asText(func(f *Filter) *string { return &f.Client })},
		{Name: "project", Help: "calls of runs in the project at this `DIR`", set: setProject},
		{Name: "grep", Help: "calls with this `TEXT`, in any case, in their target, tool, arguments, result or error", set: asText(func(f *Filter) *string { return &f.Grep })},
	}
}

// ParamError says which filter is wrong, and why. It never quotes a value.
type ParamError struct {
	Name  string
	Cause error
}

func (e *ParamError) Error() string { return e.Name + ": " + e.Cause.Error() }
func (e *ParamError) Unwrap() error { return e.Cause }

// ParseFilter reads filters by name, as url.Values holds them. An empty value,
// which is what a form sends for a blank field, sets nothing. Every error is a
// *ParamError.
func ParseFilter(values map[string][]string, now time.Time) (Filter, error) {
	var f Filter
	params := Params()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := f.setParam(params, name, values[name], now); err != nil {
			return Filter{}, &ParamError{name, err}
		}
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return Filter{}, &ParamError{"until", errors.New("it must be later than since; a date alone means the start of that day")}
	}
	return f, nil
}

func (f *Filter) setParam(params []Param, name string, values []string, now time.Time) error {
	i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name })
	if i < 0 {
		return errors.New("there is no such filter")
	}
	if len(values) > 1 {
		return errors.New("a filter takes one value, and this one is given more than once")
	}
	if value := strings.TrimSpace(strings.Join(values, "")); value != "" {
		return params[i].set(f, value, now)
	}
	return nil
}

func asText(field func(*Filter) *string) func(*Filter, string, time.Time) error {
	return func(f *Filter, value string, _ time.Time) error {
		*field(f) = value
		return nil
	}
}

func setEffect(f *Filter, value string, _ time.Time) (err error) {
	f.Effect, err = call.ParseEffect(strings.ToLower(value))
	return err
}

func asSwitch(field func(*Filter) *bool) func(*Filter, string, time.Time) error {
	return func(f *Filter, value string, _ time.Time) (err error) {
		if *field(f), err = strconv.ParseBool(value); err != nil {
			return errors.New("it is true or false")
		}
		return nil
	}
}

func setProject(f *Filter, value string, _ time.Time) error {
	f.Project = cmp.Or(strings.TrimRight(value, `/\`), value)
	return nil
}

func setTrace(f *Filter, value string, _ time.Time) error {
	f.Trace = cmp.Or(call.ParseTrace(value), value)
	return nil
}

func setStatus(f *Filter, value string, _ time.Time) error {
	switch strings.ToLower(value) {
	case "ok":
		f.Succeeded = true
	case "failed":
		f.Failed = true
	default:
		f.Status, _ = strconv.Atoi(value)
		if f.Status < 100 || f.Status > 599 {
			return errors.New("it is ok, failed, or an HTTP status from 100 to 599; to select by an error's code, use error")
		}
	}
	return nil
}

func setSource(f *Filter, value string, _ time.Time) error {
	f.Source = Source(strings.ToLower(value))
	if f.Source != MCP && f.Source != REST && f.Source != Hook {
		return errors.New("a source is mcp, rest or hook")
	}
	return nil
}

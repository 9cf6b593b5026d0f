package policy

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/decklog/decklog/internal/call"
)

// evaluation runs conditions on one call, and reads its arguments at most once.
type evaluation struct {
	call      Call
	past      *Past // nil for a live call
	variables *variables
}

// of is the one place where a condition's result becomes a verdict. CEL carries
// an unknown value as far as it matters, so true and false do not depend on one.
// An error beside an unknown value may, and is undecided too.
func (e *evaluation) of(c *condition) verdict {
	if c.needs != nil && !slices.ContainsFunc(c.needs, e.call.read(e.past != nil).has) {
		return fails
	}
	switch result, doubt := e.run(c); result {
	case types.True:
		return holds
	case types.False:
		return fails
	default:
		return doubt
	}
}

// run returns an expression's result, and the verdict in case that is of no use.
func (e *evaluation) run(c *condition) (result ref.Val, doubt verdict) {
	program, err := c.program()
	if err != nil {
		return nil, unevaluable
	}
	if e.variables == nil {
		e.variables = &variables{call: e.call}
		if e.past != nil {
			e.variables.gaps, e.variables.nameless = new(gaps), e.past.Nameless
		}
	}
	gaps := e.variables.gaps
	if gaps != nil && gaps.met { // read afresh, to learn whether this condition meets one too
		gaps.met, e.variables.args = false, nil
	}
	if result, _, err = program.Eval(e.variables); err != nil {
		result = nil
	}
	if gaps != nil && gaps.met {
		return result, undecided
	}
	return result, unevaluable
}

// variables gives CEL the names that a condition can use.
type variables struct {
	call     Call
	args     ref.Val
	lists    [len(readingNames)]ref.Val
	gaps     *gaps
	nameless bool
}

func (v *variables) Parent() interpreter.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	if v.nameless && (name == "tool" || name == "effect") {
		return v.gaps.unknown(), true
	}
	switch name {
	case "args":
		if v.args == nil {
			v.args = readArguments(v.call.Arguments, v.gaps)
			if params, ok := v.args.(*object); ok && v.call.Kind == MethodCall {
				doubtURI(params)
			}
		}
		return v.args, true
	case "tool":
		return types.String(v.call.Tool), true
	case "server":
		return types.String(v.call.Server), true
	case "effect":
		return types.String(cmp.Or(v.call.Effect, call.Destructive)), true
	case "key":
		return types.String(cmp.Or(v.call.Key, v.call.User)), true
	case "user":
		return types.String(v.call.User), true
	case "project":
		return types.String(v.call.Project), true
	case "client":
		return types.String(v.call.Client), true
	}
	return v.named(name)
}

package schema

import (
	"errors"
	"time"
)

const (
	// maxSteps bounds the memory of one check, and most of its time. A step is
	// about the work of holding one value to one subschema.
	maxSteps = 2_000_000
	// checkTime bounds what steps measure badly, such as patterns.
	checkTime = 2 * time.Second
	// A schema that runs out of compileTime checks nothing from then on, so a
	// busy machine must not be enough for that. Its size is what bounds the work.
	compileTime = time.Minute
	// bytesPerStep is how much plain text counts as a step.
	bytesPerStep = 256
)

var (
	errTooCostly = &limitError{Problem{Expected: "less data or less nesting: there is too much to check"}}
	errInternal  = errors.New("the validator failed on it")
)

// A limitError says which limit an input passed, and where if that is known.
type limitError struct{ Problem }

func (e *limitError) Error() string {
	if e.Path == "" {
		return "expected " + e.Expected
	}
	return e.String()
}

// problemOf turns the error that ended a check into its refusal.
func problemOf(err error) Problem {
	if limit, ok := errors.AsType[*limitError](err); ok {
		return limit.Problem
	}
	if errors.Is(err, errInternal) {
		return Problem{Expected: "a value that can be checked: " + errInternal.Error()}
	}
	return Problem{Expected: "well-formed JSON with no repeated key"} // the decoder's words quote input
}

// A budget is the work that is left for one compilation or one check.
type budget struct {
	steps    int
	weight   int
	deadline time.Time
}

func (b *budget) reset(allowed time.Duration) {
	*b = budget{steps: maxSteps, weight: 1, deadline: time.Now().Add(allowed)}
}

// weigh makes steps dearer in a deep value, since the library copies the whole
// path into each error.
func (b *budget) weigh(depth int) { b.weight = 1 + depth/16 }

// spend panics once the budget is gone, and must run inside [contain]. The
// library cannot be stopped in any other way: a failed keyword would let it go
// on, and under "not" would count as a success.
func (b *budget) spend(steps int) {
	b.steps -= steps * b.weight
	if b.steps < 0 || time.Until(b.deadline) < 0 {
		panic(errTooCostly)
	}
}

// contain runs f and turns a panic, ours or a library's, into an error.
func contain(f func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *limitError:
			err = cause
		default:
			err = errInternal // the cause may quote input
		}
	}()
	return f()
}

// Package schema checks a tool's arguments against its JSON Schema.
//
// Neither side is trusted. A schema cannot make it read a file or the network,
// no pair of schema and value can hold it for long, and nothing that it reports
// quotes a value.
package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxIdle is how many validators a Schema keeps between checks.
const maxIdle = 4

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	plan     *plan
	document any
	idle     chan *validator // a validator has one budget, so it serves one check at a time
}

// Compile prepares a schema, reading one without $schema as 2020-12. It fetches
// nothing. An error names a part that cannot be used. The schema that comes with
// it checks the rest, and is nil only if nothing can be checked.
func Compile(raw []byte) (*Schema, error) {
	document, unusable := readDocument(raw)
	if document == nil && unusable != nil {
		return nil, fmt.Errorf("read schema: %w", unusable)
	}
	var v *validator
	if unusable == nil {
		v, unusable = newValidator(document)
	}
	if v == nil && !errors.Is(unusable, errTooCostly) || mayHideFaults(raw) {
		mended, _ := readDocument(raw)
		if mend(mended) == nil && (v == nil || !reflect.DeepEqual(mended, document)) {
			if rest, _ := newValidator(mended); rest != nil {
				v, document, unusable = rest, mended, cmp.Or(unusable, errInvalidPart)
			}
		}
	}
	if unusable != nil {
		unusable = fmt.Errorf("compile schema: %w", unusable)
	}
	if v == nil {
		return nil, unusable
	}
	s := &Schema{plan: v.plan, document: document, idle: make(chan *validator, maxIdle)}
	s.idle <- v
	return s, unusable
}

// Check returns what is wrong with a call's arguments, ordered by path, or nil.
// Absent or null arguments are checked as {}. Arguments that cannot be checked
// within the limits are wrong: a caller must not get past by being expensive.
func (s *Schema) Check(arguments []byte) []Problem {
	arguments = bytes.TrimSpace(arguments)
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	if s.plan.accepts(arguments) {
		return nil
	}
	return s.validate(arguments)
}

// validate gives the library's verdict.
func (s *Schema) validate(value []byte) []Problem {
	var v *validator
	select {
	case v = <-s.idle:
	default:
		if v, _ = newValidator(s.document); v == nil {
			return []Problem{problemOf(errTooCostly)} // it compiled before, so time ran out
		}
	}
	problems := v.check(value)
	select {
	case s.idle <- v:
	default:
	}
	return problems
}

// A validator is the library's form of a schema, tied to a budget.
type validator struct {
	root   *jsonschema.Schema
	plan   *plan
	budget budget
	doubts doubts
}

func (v *validator) check(value []byte) (problems []Problem) {
	v.budget.reset(checkTime)
	err := contain(func() error {
		tree, shape, err := readTree(value, &v.budget)
		if err != nil {
			return err
		}
		v.budget.weigh(shape.depth)
		err = v.root.Validate(tree)
		if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			problems = report(failure, tree)
			return nil
		}
		return err
	})
	if err != nil {
		return []Problem{problemOf(err)}
	}
	return problems
}

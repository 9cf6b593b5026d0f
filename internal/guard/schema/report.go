package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	// maxFindings bounds the work of wording a failure, well above what Explain shows.
	maxFindings = 2000
	maxExpected = 1 << 10
)

// A finding is a problem with what is needed to choose between alternatives.
type finding struct {
	Problem
	mismatch bool // the value is of the wrong type, or not one of those listed
}

type reporter struct {
	value any
	left  int
}

// report words the library's tree of errors from their kinds and locations. Its
// own messages quote values. The result is never empty.
func report(failure *jsonschema.ValidationError, value any) []Problem {
	r := reporter{value, maxFindings}
	var problems []Problem
	for _, f := range tidy(r.find(failure)) {
		problems = append(problems, f.Problem)
	}
	if problems == nil {
		return []Problem{{Expected: expectedOtherwise}}
	}
	return problems
}

func (r *reporter) find(failures ...*jsonschema.ValidationError) []finding {
	var found []finding
	for _, failure := range failures {
		if r.left <= 0 {
			break
		}
		found = append(found, r.findOne(failure)...)
	}
	return found
}

// tidy sorts findings and drops the repeats.
func tidy(found []finding) []finding {
	slices.SortFunc(found, func(a, b finding) int {
		return cmp.Or(comparePaths(a.Path, b.Path), cmp.Compare(a.Expected, b.Expected))
	})
	return slices.Compact(found)
}

func (r *reporter) findOne(failure *jsonschema.ValidationError) []finding {
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		return r.find(failure.Causes...)
	}
	r.left--
	path := r.path(failure.InstanceLocation)
	switch k := failure.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		if len(failure.Causes) > 0 {
			return r.alternatives(path, failure.Causes)
		}
	case *kind.Required:
		return r.properties(path, k.Missing, "a value (it is required)")
	case *kind.Dependency:
		return r.properties(path, k.Missing, requiredWith(k.Prop))
	case *kind.DependentRequired:
		return r.properties(path, k.Missing, requiredWith(k.Prop))
	case *kind.AdditionalProperties:
		return r.properties(path, k.Properties, "no such property")
	case *kind.PropertyNames:
		path = propertyPath(path, k.Property)
		return []finding{{Problem: Problem{path, "another name: " + summarize(path, r.find(failure.Causes...))}}}
	case *kind.Type, *kind.Format, *kind.Enum, *kind.Const:
		return []finding{{Problem{path, describe(k)}, true}}
	}
	return []finding{{Problem: Problem{path, describe(failure.ErrorKind)}}}
}

func requiredWith(name string) string {
	return "a value (it is required with " + propertyPath("", name) + ")"
}

func (r *reporter) properties(parent string, names []string, expected string) []finding {
	names = names[:min(len(names), r.left+1)]
	r.left -= len(names) - 1 // findOne counted the first
	found := make([]finding, len(names))
	for i, name := range names {
		found[i].Problem = Problem{propertyPath(parent, name), expected}
	}
	return found
}

// alternatives words a failed anyOf or oneOf. Branches for another type are
// left out, so that the usual "an object or null" names the field that is wrong.
func (r *reporter) alternatives(path string, branches []*jsonschema.ValidationError) []finding {
	var others []string
	var near [][]finding
	for _, branch := range branches {
		switch found := r.find(branch); {
		case len(found) == 1 && found[0].mismatch && found[0].Path == path:
			if !slices.Contains(others, found[0].Expected) {
				others = append(others, found[0].Expected)
			}
		case len(found) > 0:
			near = append(near, found)
		}
	}
	switch len(near) {
	case 0:
		expected := cmp.Or(strings.Join(others, " or "), expectedOtherwise)
		return []finding{{Problem{path, clip(expected, maxExpected)}, true}}
	case 1:
		return near[0]
	}
	forms := make([]string, len(near))
	for i, found := range near {
		forms[i] = "(" + summarize(path, found) + ")"
	}
	return []finding{{Problem: Problem{path, clip("either "+strings.Join(forms, " or "), maxExpected)}}}
}

// summarize joins findings at or below path into one phrase.
func summarize(path string, found []finding) string {
	found = tidy(found)
	parts := make([]string, len(found))
	for i, f := range found {
		parts[i] = f.Expected
		if f.Path != path {
			parts[i] = fmt.Sprintf("%s: %s", f.Path, f.Expected)
		}
	}
	return clip(cmp.Or(strings.Join(parts, ", "), expectedOtherwise), maxExpected)
}

// path follows a location through the value, which tells an index from a key.
func (r *reporter) path(location []string) (path string) {
	value := r.value
	for _, token := range location {
		if len(token) > maxName || len(path) > maxPath {
			return propertyPath(path, token) // what lies below would cost much and say little
		}
		switch container := value.(type) {
		case []any:
			path, value = itemPath(path, token), nil
			if i, err := strconv.Atoi(token); err == nil && i < len(container) {
				value = container[i]
			}
		case map[string]any:
			path, value = propertyPath(path, token), container[token]
		}
	}
	return path
}

// comparePaths orders paths as text, except that [2] comes before [10].
func comparePaths(a, b string) int {
	for a != "" && b != "" {
		var headA, headB string
		headA, a, _ = strings.Cut(a, "[")
		headB, b, _ = strings.Cut(b, "[")
		if order := cmp.Or(cmp.Compare(headA, headB), strings.IndexByte(a, ']')-strings.IndexByte(b, ']')); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}

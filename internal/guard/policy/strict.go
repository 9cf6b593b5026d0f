package policy

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// hasFunction stands in for has(), which would read the value that it asks about.
const hasFunction = "@strict_has"

// In CEL "900" == 900 is simply false, yet a server may well take that string
// for the number. So ==, != and in are swapped for functions to which values
// of different types are an error, as they already are to < and >.
var strictOperators = []struct {
	operator, function string
	run                func(a, b ref.Val) ref.Val
}{
	{operators.Equals, "@strict_equals", strictEquals},
	{operators.NotEquals, "@strict_differs", strictDiffers},
	{operators.In, "@strict_in", strictIn},
	{operators.Has, hasFunction, strictHas},
}

func strictFunctions() []cel.EnvOption {
	var options []cel.EnvOption
	for _, s := range strictOperators {
		options = append(options, cel.Function(s.function,
			cel.Overload(s.function, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType, cel.BinaryBinding(s.run))))
	}
	return options
}

func strictCosts() cel.ProgramOption {
	var options []cost.TrackerOption
	for _, s := range strictOperators {
		options = append(options, cost.OverloadTracker(s.function, func(args []ref.Val, _ ref.Val) *uint64 {
			if s.operator == operators.In || s.operator == operators.Has {
				return new(weight(args[1]))
			}
			return new(min(weight(args[0]), weight(args[1])))
		}))
	}
	return cel.CostTrackerOptions(options...)
}

// makeStrict rewrites a parsed condition. A comparison with a literal null
// asks about the type, and stays as it is.
func makeStrict(tree *cel.Ast) {
	isNull := func(e ast.Expr) bool { return e.Kind() == ast.LiteralKind && e.AsLiteral().Type() == types.NullType }
	build, lastID := ast.NewExprFactory(), ast.MaxID(tree.NativeRep())
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
			lastID++
			name := build.NewLiteral(lastID, types.String(e.AsSelect().FieldName()))
			e.SetKindCase(build.NewCall(e.ID(), hasFunction, e.AsSelect().Operand(), name))
		}
		if e.Kind() != ast.CallKind || slices.ContainsFunc(e.AsCall().Args(), isNull) {
			return
		}
		for _, s := range strictOperators {
			if e.AsCall().FunctionName() == s.operator {
				e.SetKindCase(build.NewCall(e.ID(), s.function, e.AsCall().Args()...))
			}
		}
	}))
}

func strictEquals(a, b ref.Val) ref.Val {
	if types.IsUnknownOrError(a) {
		return a
	}
	if a.Type().TypeName() != b.Type().TypeName() && (!isNumber(a) || !isNumber(b)) {
		return types.ValOrErr(b, "the values are of different types")
	}
	// Lists and maps: Get takes a position from one, a key from the other.
	left, ok := a.(collection)
	if !ok {
		return a.Equal(b)
	}
	right := b.(collection)
	if _, ok := a.(*object); ok { // only a look-up in an object notices a name in another case
		left, right = right, left
	}
	if same := strictEquals(left.Size(), right.Size()); same != types.True {
		return same
	}
	_, isList := a.(traits.Lister)
	for i, it := types.IntZero, left.Iterator(); it.HasNext() == types.True; i++ {
		at := it.Next()
		if isList {
			at = i
		} else if has := right.Contains(at); has != types.True {
			return has
		}
		if same := strictEquals(left.Get(at), right.Get(at)); same != types.True {
			return same
		}
	}
	return types.True
}

type collection interface {
	traits.Container
	traits.Indexer
	traits.Iterable
	traits.Sizer
}

func strictDiffers(a, b ref.Val) ref.Val {
	same := strictEquals(a, b)
	if truth, ok := same.(types.Bool); ok {
		return !truth
	}
	return same
}

func strictIn(item, among ref.Val) ref.Val {
	if o, ok := among.(*object); ok {
		return o.Contains(item)
	}
	all, ok := among.(collection)
	if !ok {
		return types.NewErr("in needs a list or a map")
	}
	var result ref.Val = types.False
	for it := all.Iterator(); it.HasNext() == types.True; {
		if same := strictEquals(item, it.Next()); same == types.True {
			return same
		} else if same != types.False {
			result = same
		}
	}
	return result
}

func strictHas(in, name ref.Val) ref.Val {
	if m, ok := in.(traits.Mapper); ok {
		return m.Contains(name)
	}
	return types.NewErr("has needs an object")
}

func isNumber(v ref.Val) bool {
	t := v.Type()
	return t == types.IntType || t == types.UintType || t == types.DoubleType
}

// weight is the cost of going through the whole of v.
func weight(v ref.Val) uint64 {
	const bytesPerUnit = 10
	total := uint64(1)
	switch v := v.(type) {
	case types.String:
		total += uint64(len(v) / bytesPerUnit)
	case *object:
		total += uint64(len(v.raw) / bytesPerUnit)
	case traits.Iterable:
		for it := v.Iterator(); it.HasNext() == types.True && total <= maxCost; {
			total += weight(it.Next())
		}
	}
	return total
}

package policy

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/decklog/decklog/internal/call"
)

// In CEL 199 / 100 is 1, 1.1 * 3.0 is more than 3.3, and 1.1 * 3 is an error. So
// a budget's sum has its operators swapped for ones that work in decimals.
var decimalOperators = []struct {
	operator, function string
	run                func(z, x, y *big.Rat) *big.Rat
}{
	{operators.Add, "@decimal_add", (*big.Rat).Add},
	{operators.Subtract, "@decimal_subtract", (*big.Rat).Sub},
	{operators.Multiply, "@decimal_multiply", (*big.Rat).Mul},
	{operators.Divide, "@decimal_divide", (*big.Rat).Quo},
}

func decimalFunctions() (options []cel.EnvOption) {
	for _, d := range decimalOperators {
		run := func(a, b ref.Val) ref.Val {
			x, y := decimal(a), decimal(b)
			if x == nil || y == nil || d.operator == operators.Divide && y.Sign() == 0 {
				return types.NewErr("this is not a number")
			}
			nearest, _ := d.run(x, x, y).Float64()
			return types.Double(nearest)
		}
		options = append(options, cel.Function(d.function,
			cel.Overload(d.function, []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(run))))
	}
	return options
}

// makeDecimal leaves the + by which map and filter build their lists.
func makeDecimal(tree *cel.Ast) {
	isList := func(e ast.Expr) bool { return e.Kind() == ast.ListKind }
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		for _, d := range decimalOperators {
			if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == d.operator && !slices.ContainsFunc(e.AsCall().Args(), isList) {
				e.SetKindCase(ast.NewExprFactory().NewCall(e.ID(), d.function, e.AsCall().Args()...))
			}
		}
	}))
}

// decimal takes a double for its shortest spelling, which up to 15 digits is the
// one that was sent. It returns nil for what is not a finite number.
func decimal(v ref.Val) *big.Rat {
	if v == nil || !isNumber(v) {
		return nil
	}
	x, _ := new(big.Rat).SetString(fmt.Sprint(v.Value()))
	return x
}

// sum is a budget's compiled expression.
type sum struct {
	condition
	isList bool // by its own text. A list that the agent sends in a number's place is refused
}

func compileSum(source string) (*sum, error) {
	tree, err := strictTree(source, makeDecimal)
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]types.Kind{types.DynKind, types.IntKind, types.UintKind, types.DoubleKind, types.ListKind}, tree.OutputType().Kind()) {
		return nil, errors.New("a sum must be a number, such as args.amount, but this one gives " + tree.OutputType().String())
	}
	program, err := plan(tree)
	return &sum{condition{program: func() (cel.Program, error) { return program, nil }}, tree.OutputType().Kind() == types.ListKind}, err
}

// amount runs a sum. The verdict holds if that gave a number, or a list of them, with none negative.
func (e *evaluation) amount(s *sum) (call.Amount, verdict) {
	result, doubt := e.run(&s.condition)
	items := []ref.Val{result}
	if list, ok := result.(traits.Lister); ok && s.isList {
		items = nil
		for it := list.Iterator(); it.HasNext() == types.True; {
			items = append(items, it.Next())
		}
	}
	total := new(big.Rat)
	for _, item := range items {
		x := decimal(item)
		if x == nil || x.Sign() < 0 {
			return 0, doubt
		}
		total.Add(total, x)
	}
	amount, _ := call.AmountOf(total)
	return amount, holds
}

// charge adds a rule's limit to a decision, and reports whether its amount was settled by lean.
func (e *evaluation) charge(d *Decision, r *rule, lean leaning) (leaned bool) {
	limit, known := r.limit(), holds
	if r.sum != nil {
		limit.Amount, known = e.amount(r.sum)
	}
	if known == unevaluable || known == undecided && lean == strictly {
		limit.Amount = limit.Max
		d.deny(r, Denial{ForNow: true, Message: "Its budget adds up " + oneLine(r.Limit.Sum) + ", which must be a JSON number that is not negative."})
	}
	if known != unevaluable {
		d.Limits = append(d.Limits, limit)
	}
	return known == undecided
}

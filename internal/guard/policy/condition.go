package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/decklog/decklog/internal/config"
)

// maxCost bounds one run of one condition, in CEL's units: about one for each
// operation, and one for each ten bytes of text scanned.
const maxCost = 100_000

// maxReadingCost is maxCost for a condition that does not look at args. What a
// call names is bounded, but one * can name thousands of files.
const maxReadingCost = 200 * maxCost

// verdict is the outcome of a condition.
type verdict uint8

const (
	unevaluable verdict = iota // a missing field, a wrong type, or too much work
	fails
	holds
	undecided // only of a past call: it needs something that the log does not keep
	formerly  // only of a rule: it holds by a name that the key no longer has
)

// condition is a compiled when or auto.
type condition struct {
	program func() (cel.Program, error)
	needs   []string // if not nil, it fails while these of the readingNames are empty, and need not run
}

// environment is built by the first condition, so that a configuration with
// none does not pay for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(slices.Concat(strictFunctions(), decimalFunctions(), readingVariables()),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("tool", cel.StringType),
		cel.Variable("server", cel.StringType),
		cel.Variable("effect", cel.StringType),
		cel.Variable("key", cel.StringType),
		cel.Variable("user", cel.StringType),
		cel.Variable("project", cel.StringType),
		cel.Variable("client", cel.StringType),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableErrorOnBadPresenceTest(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
	)...)
})

func compileCondition(file, key string, source *config.Condition) (*condition, error) {
	return compileWith(file, key, source, compile)
}

func compileWith[T any](file, key string, source *config.Condition, compile func(string) (*T, error)) (*T, error) {
	if source == nil {
		return nil, nil
	}
	c, err := compile(source.Source)
	if err == nil {
		return c, nil
	}
	if source.Source != source.Written { // the compiler's message quotes the text
		err = errors.New("not a valid condition once its variables are expanded (text from a variable needs quotes around it)")
	}
	return nil, &config.Error{File: file, Line: source.Line, Msg: key + ": " + err.Error()}
}

// presetCondition is compiled by the first call that needs it, since a hook's
// process lives for one call. Tests check what compile would.
func presetCondition(source string) *condition {
	c := &condition{program: sync.OnceValues(func() (cel.Program, error) {
		tree, err := strictTree(source)
		if err != nil {
			return nil, err
		}
		return plan(tree)
	})}
	if list, _, _ := strings.Cut(source, ".exists("); slices.Contains(readingNames[:], list) {
		c.needs = []string{list}
	}
	return c
}

func compile(source string) (*condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	// The text is checked as written first, so that messages speak of its own operators.
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	if t := tree.OutputType(); !t.IsExactType(cel.BoolType) && !t.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("a condition must be true or false, but this one gives %s", t)
	}
	if tree, err = strictTree(source); err != nil {
		return nil, err
	}
	program, err := plan(tree)
	if err != nil {
		return nil, err
	}
	c := &condition{program: func() (cel.Program, error) { return program, nil }}
	if lists := used(tree, readingNames[:]...); lists != nil {
		if result, _, _ := program.Eval(namesNothing{}); result == types.False { // which an error is not
			c.needs = lists
		}
	}
	return c, nil
}

func strictTree(source string, rewrites ...func(*cel.Ast)) (*cel.Ast, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() == nil {
		makeStrict(tree)
		for _, rewrite := range rewrites {
			rewrite(tree)
		}
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	return tree, nil
}

func plan(tree *cel.Ast) (cel.Program, error) {
	env, _ := environment() // it has made the tree
	limit := uint64(maxCost)
	if used(tree, "args") == nil && used(tree, readingNames[:]...) != nil {
		limit = maxReadingCost
	}
	return env.Program(tree, cel.CostLimit(limit), strictCosts(), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
}

// used returns those of some variables that a condition has.
func used(tree *cel.Ast, names ...string) (found []string) {
	for _, r := range tree.NativeRep().ReferenceMap() {
		if slices.Contains(names, r.Name) && !slices.Contains(found, r.Name) {
			found = append(found, r.Name)
		}
	}
	return found
}

// namesNothing is any call that names no path, command, statement or host.
type namesNothing struct{}

func (namesNothing) Parent() interpreter.Activation { return nil }

func (namesNothing) ResolveName(name string) (any, bool) {
	if slices.Contains(readingNames[:], name) {
		return []ref.Val{}, true
	}
	return types.NewUnknown(0, nil), true
}

func explain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message, _, _ := strings.Cut(first.Message, " (in container")
	message, _, _ = strings.Cut(message, " expecting {")
	if strings.HasPrefix(message, "undeclared reference") {
		message += "; the variables are args, paths, commands, statements, hosts, tool, server, effect, key, user, project and client"
	}
	return fmt.Errorf("%s (at character %d of the condition)", message, first.Location.Column()+1)
}

// Package expr compiles and runs a policy's CEL expressions.
package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/plangate/plangate/internal/money"
)

const (
	// costLimit stops an expression, in CEL's units of about one operation. It
	// holds for all the readings of a request's path together.
	costLimit = 10_000
	// maxRegexInput is the longest text that matches() takes, in bytes. CEL counts
	// a function's cost only after it has run.
	maxRegexInput = 16 << 10
)

// Result is the type of value that an expression must give.
type Result int

const (
	// Condition is true or false.
	Condition Result = iota
	// Amount is a number.
	Amount
	// Money is a number of a currency's units, which Expr.Amount gives in millionths.
	Money
	// Text is a string, or a whole number or truth value written as one.
	Text
)

// resultTypes has the usual type first. A field of the body has no type until it is read.
var resultTypes = map[Result][]*cel.Type{
	Condition: {cel.BoolType, cel.DynType},
	Amount:    {cel.IntType, cel.UintType, cel.DoubleType, cel.DynType},
	Money:     {cel.DoubleType, cel.IntType, cel.UintType, cel.DynType},
	Text:      {cel.StringType, cel.IntType, cel.UintType, cel.BoolType, cel.DynType},
}

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	// Shown is the source for people to see. Whoever compiles it may hide parts.
	Shown string
	// Headers and Claims are the names that it reads from these maps.
	Headers, Claims []string
	// Body has the dotted paths that it reads from the request's body.
	Body []string

	result    Result
	variables []string
	program   cel.Program
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.ExtendedValidations()}
	for _, name := range []string{"method", "host", "path", "address", "account", "plan"} {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	for _, name := range []string{"headers", "query", "claims"} {
		options = append(options, cel.Variable(name, cel.MapType(cel.StringType, cel.StringType)))
	}
	options = append(options, cel.Variable("body", cel.MapType(cel.StringType, cel.DynType)))
	return cel.NewEnv(options...)
})

// Compile checks an expression's syntax and types.
func Compile(source string, result Result) (*Expr, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("CEL, column %d: %s", first.Location.Column()+1, first.Message)
	}
	allowed := resultTypes[result]
	if !slices.ContainsFunc(allowed, tree.OutputType().IsExactType) {
		return nil, fmt.Errorf("the expression gives %s, but must give %s", tree.OutputType(), allowed[0])
	}
	e := &Expr{Shown: source, result: result}
	err = e.findReads(tree)
	if err != nil {
		return nil, err
	}
	e.program, err = env.Program(tree,
		cel.CostLimit(costLimit),
		cel.EvalOptions(cel.OptOptimize),
		cel.OptimizeRegex(boundedMatches(overloads.Matches), boundedMatches(overloads.MatchesString)),
	)
	return e, err
}

// boundedMatches replaces one form of matches() by one that fails on a long text.
func boundedMatches(overload string) *interpreter.RegexOptimization {
	factory := func(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		matches := func(arguments ...ref.Val) ref.Val {
			text, isText := arguments[0].(types.String)
			if !isText || len(text) > maxRegexInput {
				return types.WrapErr(errFailed)
			}
			return types.Bool(compiled.MatchString(string(text)))
		}
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), matches), nil
	}
	return &interpreter.RegexOptimization{Function: overloads.Matches, OverloadID: overload, RegexIndex: 1, Factory: factory}
}

// Reads reports whether the expression reads a variable.
func (e *Expr) Reads(variable string) bool { return slices.Contains(e.variables, variable) }

// errFailed stands in for CEL's own errors, which can quote a header that holds a key.
var errFailed = errors.New("the expression failed: a value is missing, malformed or too large")

func (e *Expr) eval(in *Input) (ref.Val, error) {
	if in.running != e {
		in.running = e
		in.spent = 0
		in.body = nil
	}
	if in.spent > costLimit {
		return nil, errFailed
	}
	value, details, err := e.program.Eval((*activation)(in))
	if cost := details.ActualCost(); cost != nil {
		in.spent += *cost
	}
	if err != nil {
		return nil, errFailed
	}
	return value, nil
}

// Holds evaluates a Condition.
func (e *Expr) Holds(in *Input) (bool, error) {
	value, err := e.eval(in)
	if err != nil {
		return false, err
	}
	holds, isBool := value.(types.Bool)
	if !isBool {
		return false, errFailed
	}
	return bool(holds), nil
}

// Amount evaluates an Amount, which it rounds up, or Money. It returns at most highest.
func (e *Expr) Amount(in *Input, highest int64) (int64, error) {
	value, err := e.eval(in)
	if err != nil {
		return 0, err
	}
	amount, isNumber := value.ConvertToType(types.DoubleType).(types.Double)
	if !isNumber {
		return 0, errFailed
	}
	if amount < 0 || math.IsNaN(float64(amount)) {
		return 0, errors.New("the expression gave a negative amount")
	}
	if e.result == Money {
		// Rounding up would make a millionth of the error in a float such as 0.07.
		return int64(math.Round(min(float64(amount)*money.One, float64(highest)))), nil
	}
	return int64(math.Ceil(min(float64(amount), float64(highest)))), nil
}

// Text evaluates a Text.
func (e *Expr) Text(in *Input) (string, error) {
	value, err := e.eval(in)
	if err != nil {
		return "", err
	}
	text, isText := value.ConvertToType(types.StringType).(types.String)
	if !isText {
		return "", errFailed
	}
	return strings.TrimSpace(string(text)), nil
}

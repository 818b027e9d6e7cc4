// Package expr compiles and runs a policy's CEL expressions.
package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

// costLimit stops an evaluation, in CEL's units of about one operation.
const costLimit = 100_000

// Result is the type of value that an expression must give.
type Result int

// The results.
const (
	Condition Result = iota
	Amount
	Text
)

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	// Shown is the source for people to see. Whoever compiles it may hide parts.
	Shown string
	// Variables are those that it reads, and Headers and Claims the names that
	// it reads from these maps.
	Variables, Headers, Claims []string
	program                    cel.Program
}

// Input is what an expression sees.
type Input struct {
	Method, Host, Path, Address, Account, Plan string
	Headers, Claims                            map[string]string
	// Query has each parameter's different values. Reading one that has several
	// fails, as servers disagree on which counts.
	Query map[string][]string
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.ExtendedValidations()}
	for _, name := range []string{"method", "host", "path", "address", "account", "plan"} {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	for _, name := range []string{"headers", "query", "claims"} {
		options = append(options, cel.Variable(name, cel.MapType(cel.StringType, cel.StringType)))
	}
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
	allowed := [][]*cel.Type{
		Condition: {cel.BoolType},
		Amount:    {cel.IntType, cel.UintType, cel.DoubleType},
		Text:      {cel.StringType, cel.IntType, cel.UintType, cel.BoolType},
	}[result]
	if !slices.ContainsFunc(allowed, tree.OutputType().IsExactType) {
		return nil, fmt.Errorf("the expression gives %s, but must give %s", tree.OutputType(), allowed[0])
	}
	e := &Expr{Shown: source}
	if err := e.findReads(tree); err != nil {
		return nil, err
	}
	e.program, err = env.Program(tree, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	return e, err
}

// Reads reports whether the expression reads a variable.
func (e *Expr) Reads(variable string) bool { return slices.Contains(e.Variables, variable) }

// errFailed stands in for CEL's own errors, which can quote a header that holds a key.
var errFailed = errors.New("the expression failed: a value is missing, malformed or too large")

func (e *Expr) eval(in *Input) (ref.Val, error) {
	value, _, err := e.program.Eval((*activation)(in))
	if err != nil {
		return nil, errFailed
	}
	return value, nil
}

// Holds evaluates a Condition.
func (e *Expr) Holds(in *Input) (bool, error) {
	value, err := e.eval(in)
	return value == types.True, err
}

// Amount evaluates an Amount, rounded up, and at most highest.
func (e *Expr) Amount(in *Input, highest int64) (int64, error) {
	value, err := e.eval(in)
	if err != nil {
		return 0, err
	}
	amount, _ := value.ConvertToType(types.DoubleType).(types.Double)
	if amount < 0 || math.IsNaN(float64(amount)) {
		return 0, errors.New("the expression gave a negative amount")
	}
	return int64(math.Ceil(min(float64(amount), float64(highest)))), nil
}

// Text evaluates a Text.
func (e *Expr) Text(in *Input) (string, error) {
	value, err := e.eval(in)
	if err != nil {
		return "", err
	}
	text, _ := value.ConvertToType(types.StringType).(types.String)
	return strings.TrimSpace(string(text)), nil
}

type activation Input

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "method":
		return a.Method, true
	case "host":
		return a.Host, true
	case "path":
		return a.Path, true
	case "address":
		return a.Address, true
	case "account":
		return a.Account, true
	case "plan":
		return a.Plan, true
	case "headers":
		return a.Headers, true
	case "query":
		query := make(map[ref.Val]ref.Val, len(a.Query))
		for name, values := range a.Query {
			if query[types.String(name)] = types.String(values[0]); len(values) > 1 {
				query[types.String(name)] = types.NewErr("repeated parameter")
			}
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, query), true
	case "claims":
		return a.Claims, true
	}
	return nil, false
}

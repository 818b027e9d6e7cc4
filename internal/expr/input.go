package expr

import (
	"encoding/json"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// maxBodyValue is the largest object or list of the body that an expression can
// read, in bytes of JSON. Decoding one costs far more than passing over it.
const maxBodyValue = 64 << 10

// Input is what expressions see of one request. Use one Input for all of that
// request's expressions, and on one goroutine.
type Input struct {
	Method, Host, Path, Address, Account, Plan string
	Headers, Claims                            map[string]string
	// Query has each parameter's different values. Reading one that has several
	// fails, as servers disagree on which counts. It must not change once read.
	Query map[string][]string
	// Body returns the JSON text at one of the paths in Expr.Body, or "" if the
	// request has none there.
	Body func(path string) string

	// query and body are converted once, as a loop may read them at every step.
	// The body is that of the expression in running.
	query, body ref.Val
	// running is the last expression evaluated, and spent what it has cost so far.
	running *Expr
	spent   uint64
}

// activation gives CEL the variables of an Input.
type activation Input

// Parent implements interpreter.Activation.
func (a *activation) Parent() interpreter.Activation { return nil }

// ResolveName implements interpreter.Activation.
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
	case "claims":
		return a.Claims, true
	case "query":
		if a.query == nil {
			a.query = queryMap(a.Query)
		}
		return a.query, true
	case "body":
		if a.body == nil {
			a.body = a.bodyMap(a.running.Body, "")
		}
		return a.body, true
	}
	return nil, false
}

func queryMap(query map[string][]string) ref.Val {
	entries := make(map[ref.Val]ref.Val, len(query))
	for name, values := range query {
		if len(values) == 1 {
			entries[types.String(name)] = types.String(values[0])
		} else {
			entries[types.String(name)] = types.WrapErr(errFailed)
		}
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

// bodyMap builds the object at a prefix, such as "" or "options.", with only the
// fields that lead to one of the paths.
func (a *activation) bodyMap(paths []string, prefix string) ref.Val {
	entries := map[ref.Val]ref.Val{}
	for _, path := range paths {
		rest, isBelow := strings.CutPrefix(path, prefix)
		if !isBelow || a.Body == nil {
			continue
		}
		field, _, _ := strings.Cut(rest, ".")
		if !slices.Contains(paths, prefix+field) {
			entries[types.String(field)] = a.bodyMap(paths, prefix+field+".")
			continue
		}
		text := a.Body(prefix + field)
		if text != "" {
			entries[types.String(field)] = jsonValue(text)
		}
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

// jsonValue gives a whole number as an int, so that body.n * 2 works as typed.
func jsonValue(text string) ref.Val {
	whole, err := json.Number(text).Int64()
	if err == nil {
		return types.Int(whole)
	}
	if len(text) > maxBodyValue && text[0] != '"' {
		return types.WrapErr(errFailed)
	}
	var value any
	err = json.Unmarshal([]byte(text), &value)
	if err != nil {
		return types.WrapErr(errFailed)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

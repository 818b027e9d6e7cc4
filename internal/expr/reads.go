package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// findReads lists what the expression reads. Headers and claims must be named
// literally, because Envoy has to be told which ones to send. So must the fields
// of the body, as only those are checked and kept.
func (e *Expr) findReads(tree *cel.Ast) error {
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		variable := ident.AsIdent()
		e.variables = append(e.variables, variable)
		if variable != "headers" && variable != "claims" && variable != "body" {
			continue
		}
		keys := literalKeys(ident)
		if len(keys) == 0 {
			return fmt.Errorf("read %s by a literal name, as in %[1]s['name'], %[1]s[?'name'] or 'name' in %[1]s", variable)
		}
		switch variable {
		case "headers":
			if keys[0] != strings.ToLower(keys[0]) {
				return fmt.Errorf("write the header name %q in lower case", keys[0])
			}
			e.Headers = append(e.Headers, keys[0])
		case "claims":
			e.Claims = append(e.Claims, keys[0])
		case "body":
			if strings.Contains(strings.Join(keys, ""), ".") {
				return errors.New("a field of the body cannot have a dot in its name")
			}
			e.Body = append(e.Body, strings.Join(keys, "."))
		}
	}
	return nil
}

// literalKeys returns the constant keys with which a map is read: "a" and "b" for m.a['b'].
func literalKeys(node ast.NavigableExpr) []string {
	var keys []string
	for {
		parent, hasParent := node.Parent()
		if !hasParent {
			return keys
		}
		key := literalKey(parent)
		if key == "" {
			return keys
		}
		keys = append(keys, key)
		node = parent
	}
}

// literalKey is the constant key of a lookup in a map, or "" for any other expression.
func literalKey(lookup ast.NavigableExpr) string {
	if lookup.Kind() == ast.SelectKind {
		return lookup.AsSelect().FieldName()
	}
	if lookup.Kind() != ast.CallKind {
		return ""
	}
	call := lookup.AsCall()
	var key ast.Expr
	switch {
	case slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()):
		key = call.Args()[1]
	case call.FunctionName() == operators.In && isVariable(call.Args()[1]):
		// Below the variable itself, "in" may as well search a list.
		key = call.Args()[0]
	default:
		return ""
	}
	text, _ := key.AsLiteral().(types.String)
	return string(text)
}

func isVariable(e ast.Expr) bool { return e.Kind() == ast.IdentKind }

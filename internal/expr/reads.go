package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// findReads lists what the expression reads. Headers and claims must be named
// literally, because Envoy has to be told which ones to send.
func (e *Expr) findReads(tree *cel.Ast) error {
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		variable := ident.AsIdent()
		e.Variables = append(e.Variables, variable)
		if variable != "headers" && variable != "claims" {
			continue
		}
		name := literalKey(ident)
		switch {
		case name == "":
			return fmt.Errorf("read %s by a literal name, as in %[1]s['name'], %[1]s[?'name'] or 'name' in %[1]s", variable)
		case variable == "claims":
			e.Claims = append(e.Claims, name)
		case name != strings.ToLower(name):
			return fmt.Errorf("write the header name %q in lower case", name)
		default:
			e.Headers = append(e.Headers, name)
		}
	}
	return nil
}

// literalKey is the constant key with which a map is read, or "".
func literalKey(ident ast.NavigableExpr) string {
	parent, ok := ident.Parent()
	if !ok {
		return ""
	}
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName()
	}
	lookups := []string{operators.Index, operators.OptIndex, operators.OptSelect, operators.In}
	if parent.Kind() != ast.CallKind || !slices.Contains(lookups, parent.AsCall().FunctionName()) {
		return ""
	}
	for _, argument := range parent.AsCall().Args() {
		if key, ok := argument.AsLiteral().(types.String); ok {
			return string(key)
		}
	}
	return ""
}

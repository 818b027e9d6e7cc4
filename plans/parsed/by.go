package parsed

import "github.com/plangate/plangate/internal/expr"

// ByKind is what a rule's counters are split by. The numbers are part of the stored format.
type ByKind int

// The kinds, named as in a policy. From ByHeader on, they take an argument.
const (
	ByCaller ByKind = iota
	ByAddress
	ByKey
	ByAll
	ByMethod
	ByRoute
	ByHeader
	ByQuery
	ByPath
	ByClaim
	ByMetadata
	ByCEL
	ByBody
)

// ByNames has the name of each kind at its number.
var ByNames = []string{
	"caller", "address", "key", "all", "method", "route", "header", "query", "path", "claim", "metadata", "cel", "body",
}

// By is one thing that a rule's counters are split by.
type By struct {
	Kind ByKind
	// Argument is what follows the colon: a name, a path in the body, or an expression.
	Argument string
	// Fact names the value of a ByHeader, ByClaim or ByMetadata.
	Fact Fact
	// Expr is set for ByCEL.
	Expr *expr.Expr
}

// String returns the item as a policy would have it.
func (b By) String() string {
	if b.Kind < ByHeader {
		return ByNames[b.Kind]
	}
	if b.Expr != nil {
		return "cel:" + b.Expr.Shown
	}
	return ByNames[b.Kind] + ":" + b.Argument
}

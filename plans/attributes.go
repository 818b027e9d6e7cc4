package plans

import "github.com/plangate/plangate/plans/parsed"

// Fact names an attribute that a program gives the gate with a request or a
// response, such as parsed.Claim.Fact("sub").
type Fact = parsed.Fact

// The kinds of attribute. Each has a method Fact, which takes the name that the policy uses.
const (
	// Claim is a claim of a token that the program has verified.
	Claim = parsed.Claim
	// Metadata is what by: metadata:NAMESPACE:KEY reads. Its name is NAMESPACE:KEY.
	Metadata = parsed.Metadata
	// ResponseHeader is a header of the response, named in lower case.
	ResponseHeader = parsed.ResponseHeader
	// ResponseJSON is a field of the response, named by its path with dots.
	ResponseJSON = parsed.ResponseJSON
)

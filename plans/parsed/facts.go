package parsed

import "strings"

// Fact names something that an Envoy config can supply. The names are public:
// they are the words of a config's declaration, and the keys of descriptor entries.
type Fact string

const (
	// FactPath is the request's path and query.
	FactPath Fact = "path"
	// FactMethod is the request's method.
	FactMethod Fact = "method"
	// FactHost is the request's host.
	FactHost Fact = "host"
	// FactBody is the request's body.
	FactBody Fact = "body"
	// FactJWTFailure is why Envoy did not accept a token.
	FactJWTFailure Fact = "jwt.failure"
	// FactSettles says that Envoy reports the end of each request that has a ticket.
	FactSettles Fact = "settles"
	// FactFollows says that Envoy's ext_proc filter follows each request that has a ticket.
	FactFollows Fact = "follows"
	// FactAppends says that Envoy has already added its peer to x-forwarded-for.
	FactAppends Fact = "appends_peer"
	// FactUnixPeer says that Envoy's peer is a Unix socket, so it added nothing to x-forwarded-for.
	FactUnixPeer Fact = "unix_peer"
)

// TrustPrefix starts the word of a declaration that says by which Identity.Trust
// Envoy finds the client.
const TrustPrefix = "trusts."

// Family is the prefix of facts that take a name.
type Family string

// The families. The name of a Metadata fact is NAMESPACE:KEY, and that of a
// ResponseJSON fact a dotted path.
const (
	Header         Family = "header."
	Metadata       Family = "metadata."
	Claim          Family = "claim."
	ResponseHeader Family = "response_header."
	ResponseJSON   Family = "response_json."
)

// Fact returns the family's fact of this name.
func (f Family) Fact(name string) Fact { return Fact(string(f) + name) }

// Name returns the name of a fact, if it is of this family.
func (f Family) Name(fact Fact) (string, bool) { return strings.CutPrefix(string(fact), string(f)) }

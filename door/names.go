package door

import "time"

// The names that an Envoy config and plangate must agree on. Descriptor entries
// and the words of a declaration are also named by each parsed.Fact.

// DeclarationKey is the context extension, or the descriptor entry, in which a
// config declares what it supplies.
const DeclarationKey = "plangate_supplies"

// DeclarationMetadataKey is the gRPC metadata in which ext_proc sends the
// declaration. So may ext_authz, where it wins over the context extension.
const DeclarationMetadataKey = "x-plangate-supplies"

// AddressKey is the gRPC metadata in which ext_authz and ext_proc send the client's
// address as Envoy resolved it. A Check itself names only the connection's peer.
const AddressKey = "x-plangate-address"

// PeerKey is the gRPC metadata in which ext_proc sends the connection's peer.
const PeerKey = "x-plangate-peer"

// PendingHeader is what a config sets on a request before ext_proc. The stream
// removes it once it has admitted the request, or has begun to follow it. Envoy lets
// a request go on when its stream fails, so the next filter must answer 503 to one
// that still has this header.
const PendingHeader = "x-plangate-pending"

// DetailsAttribute is the response attribute that tells ext_proc of Envoy's own timeouts.
const DetailsAttribute = "response.code_details"

// BuffersPrefix starts the word of a declaration that bounds the large request bodies
// which a replica has Envoy hold at once, in bytes. The default is DefaultBuffers.
const (
	BuffersPrefix  = "buffers."
	DefaultBuffers = 512 << 20
)

// MaxBodyPrefix starts the word of a declaration that says how many bytes of one
// body Envoy can hold for ext_proc. Without it, that is DefaultMaxBody.
const (
	MaxBodyPrefix  = "max_body."
	DefaultMaxBody = 1 << 20
)

// BodyOnRequest is the word of a declaration by which ext_authz offers to ask again,
// with the body, if it is answered with MetadataWantsBody.
const BodyOnRequest = "body_on_request"

// Where each door puts its dynamic metadata. Namespace is that of ext_proc and the module.
const (
	Namespace          = "plangate"
	ExtAuthzNamespace  = "envoy.filters.http.ext_authz"
	RateLimitNamespace = "envoy.filters.http.ratelimit"
)

// ModuleMetadataKey is the filter state in which Envoy gives the module, as JSON,
// the dynamic metadata that the policy reads.
const ModuleMetadataKey = "plangate.metadata"

// The keys of descriptor entries on the rate limit door.
const (
	EntryKey          = "api_key"
	EntryAddress      = "remote_address"
	EntryForwardedFor = "forwarded_for"
	// EntryTicket makes a call settle a request instead of deciding one.
	EntryTicket = "plangate_ticket"
	EntryStatus = "response_status"
	// EntryGRPCStatus holds the status of a gRPC response.
	EntryGRPCStatus = "response_grpc_status"
	// EntryFlags holds Envoy's response flags, as a number.
	EntryFlags = "response_flags"
)

// The keys of the dynamic metadata that plangate gives Envoy. Each value is a string.
const (
	MetadataPlan    = "plan"
	MetadataAccount = "account"
	MetadataKeyID   = "key_id"
	MetadataLimit   = "limit"
	MetadataShadow  = "shadow"
	MetadataStatus  = "status"
	MetadataTicket  = "ticket"
	// MetadataMetered is "true" where the response decides a charge. Envoy must
	// not follow a redirect for such a request, as nobody would read the last response.
	MetadataMetered = "metered"
	// MetadataWantsBody is "true" where ext_authz must ask again, with the body.
	MetadataWantsBody = "wants_body"
	// MetadataCORSOrigin and MetadataCORSCredentials are the values of the CORS
	// headers that an admitted request's response gets, unless the API sends its own.
	MetadataCORSOrigin      = "cors_origin"
	MetadataCORSCredentials = "cors_credentials"
	// MetadataFollow holds the ticket, in place of MetadataTicket, where the
	// ext_proc filter must follow the request.
	MetadataFollow = "follow"
)

// Where Envoy's jwt_authn filter leaves its findings in dynamic metadata.
const (
	ClaimsNamespace = "envoy.filters.http.jwt_authn"
	// ClaimsKey holds the claims of a verified token.
	ClaimsKey = "claims"
	// FailureKey holds why a token was not accepted, as its field FailureMessage.
	FailureKey     = "failure"
	FailureMessage = "message"
)

// AfterWait is the time that Envoy allows for a request's last decision, on top of its wait.
const AfterWait = 3 * time.Second

package gate

import (
	"net/netip"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/gate/usage"
)

// A program that uses the gate needs no other package of it: these are their names.

type (
	// Request is one call to the API.
	Request = message.Request
	// Header is one line of a request or response.
	Header = message.Header
	// Attribute is the value of a metadata, claim or response fact.
	Attribute = message.Attribute
	// Declaration lists what a sender supplies.
	Declaration = message.Declaration
	// Caller is who made a request.
	Caller = message.Caller
	// Example is a request as a person types it.
	Example = message.Example
	// Rewrite is how an admitted request must change on its way to the API.
	Rewrite = message.Rewrite
	// Merge is how a decision's header joins the API's own.
	Merge = message.Merge
)

// How a header joins the API's own, and the headers that have a meaning to the gate.
const (
	Replace                = message.Replace
	Append                 = message.Append
	IfAbsent               = message.IfAbsent
	PlanHeader             = message.PlanHeader
	AccountHeader          = message.AccountHeader
	KeyIDHeader            = message.KeyIDHeader
	AllowOriginHeader      = message.AllowOriginHeader
	AllowCredentialsHeader = message.AllowCredentialsHeader
)

// ExampleAddress stands in where a person gives none.
const ExampleAddress = message.ExampleAddress

// DeclaresAll is the declaration of a sender that supplies whatever a policy
// reads, settles its tickets, and adds nothing to x-forwarded-for.
var DeclaresAll = message.DeclaresAll

// ParseDeclaration reads the words of an Envoy config's plangate_supplies.
func ParseDeclaration(text string) *Declaration { return message.ParseDeclaration(text) }

// ParseAddress reads an address as proxies write them. Anything else gives the zero Addr.
func ParseAddress(text string) netip.Addr { return message.ParseAddress(text) }

type (
	// Decision is the answer to a request.
	Decision = answer.Decision
	// Reason is why a request was admitted or refused.
	Reason = answer.Reason
	// Waiter is a request that waits for room.
	Waiter = answer.Waiter
	// Gauge is one limit and its state.
	Gauge = answer.Gauge
	// LimitStatus is one limit as a decision left it.
	LimitStatus = answer.LimitStatus
)

// Why a request was admitted, answered or refused.
const (
	Admitted        = answer.Admitted
	Exempt          = answer.Exempt
	Answered        = answer.Answered
	NeedsBody       = answer.NeedsBody
	MustWait        = answer.MustWait
	Limited         = answer.Limited
	Banned          = answer.Banned
	Blocked         = answer.Blocked
	Forbidden       = answer.Forbidden
	Suspended       = answer.Suspended
	Unauthenticated = answer.Unauthenticated
	BadRequest      = answer.BadRequest
	Unavailable     = answer.Unavailable
)

type (
	// Usage is what a caller has used of their limits.
	Usage = usage.Report
	// SlotStatus is one concurrency limit.
	SlotStatus = usage.SlotStatus
)

type (
	// Response is how an admitted request ended.
	Response = settle.Response
	// Follower sees an admitted request through to its end.
	Follower = settle.Follower
	// Needs is what a follower must be shown.
	Needs = settle.Needs
	// Ending is how a followed request came to its end.
	Ending = settle.Ending
	// Basis says where the amount of a settled charge came from.
	Basis = settle.Basis
)

// How a followed request ended, and where its amount came from.
const (
	Completed      = settle.Completed
	Aborted        = settle.Aborted
	Abandoned      = settle.Abandoned
	NotSent        = settle.NotSent
	AmountReported = settle.AmountReported
	AmountCutShort = settle.AmountCutShort
	AmountMissing  = settle.AmountMissing
	AmountUnpriced = settle.AmountUnpriced
)

// ErrBadTicket says that a text is not a ticket that a gate wrote.
var ErrBadTicket = settle.ErrBadTicket

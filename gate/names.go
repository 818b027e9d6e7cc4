package gate

import (
	"net/netip"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/gate/usage"
)

// A program that uses the gate needs no other package of it: these are their names.

// Request is what the gate is told, and these are its parts. See package message.
type (
	Request     = message.Request
	Header      = message.Header
	Attribute   = message.Attribute
	Declaration = message.Declaration
	Caller      = message.Caller
	Example     = message.Example
	Rewrite     = message.Rewrite
	Merge       = message.Merge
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

// Decision is what the gate answers, and these are its parts. See package answer.
type (
	Decision    = answer.Decision
	Reason      = answer.Reason
	Waiter      = answer.Waiter
	Gauge       = answer.Gauge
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
	Suspended       = answer.Suspended
	Unauthenticated = answer.Unauthenticated
	BadRequest      = answer.BadRequest
	Unavailable     = answer.Unavailable
)

// Usage is what a caller has used. See package usage.
type (
	Usage      = usage.Report
	SlotStatus = usage.SlotStatus
)

// Response is what a request is settled by, and a Follower learns it as it passes. See package settle.
type (
	Response = settle.Response
	Follower = settle.Follower
	Needs    = settle.Needs
	Ending   = settle.Ending
	Basis    = settle.Basis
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

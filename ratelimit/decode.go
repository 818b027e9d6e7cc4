package ratelimit

import (
	"strconv"
	"strings"
	"sync"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// clientLeft has the response flags DC, SI, DPE, DT and DR: the client closed the
// connection, went idle, broke the protocol, took too long, or reset the stream.
const clientLeft = 1<<14 | 1<<16 | 1<<18 | 1<<22 | 1<<28

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	requestDomain      = 1
	requestDescriptors = 2
	requestHits        = 3

	descriptorEntries  = 1
	descriptorHits     = 3
	descriptorNegative = 4

	wrapperValue = 1
)

// call is a RateLimitRequest, whose descriptors together describe one request.
// Their limit overrides are ignored: the policy sets the limits.
type call struct {
	wire.Reader
	domain      string
	descriptors int
	request     gate.Request
	refund      bool

	ticket     string
	response   gate.Response
	grpcStatus string

	// headers has room for those of the generated config.
	headers [3]gate.Header
}

var calls = sync.Pool{New: func() any { return new(call) }}

// release ends the use of the call and its request.
func (c *call) release() {
	*c = call{}
	calls.Put(c)
}

func decode(message []byte) *call {
	c := calls.Get().(*call)
	c.request.Headers = c.headers[:0]
	var hits, ownHits uint64
	stated := false
	for number, field := range c.Fields(message) {
		switch number {
		case requestDomain:
			c.domain = field.Text()
		case requestHits:
			hits = field.Uint
		case requestDescriptors:
			c.descriptors++
			for number, field := range c.Fields(field.Bytes) {
				switch number {
				case descriptorEntries:
					key, value := c.Pair(field.Bytes)
					c.entry(key, value.Text())
				case descriptorHits:
					ownHits = max(ownHits, c.Get(field.Bytes, wrapperValue).Uint)
					stated = true
				case descriptorNegative:
					c.refund = c.refund || field.Uint != 0
				}
			}
		}
	}
	// A descriptor's own hits_addend wins, and there 0 asks without charging.
	if stated {
		hits = ownHits
		c.request.Peek = ownHits == 0
	}
	c.response.Status = door.ChargedStatus(c.response.Status, c.grpcStatus)
	c.request.Hits = int64(min(hits, store.MaxCount+1))
	return c
}

func (c *call) entry(key, value string) {
	r := &c.request
	switch key {
	case door.EntryKey:
		if r.Key != "" && r.Key != value {
			value = r.Key + "," + value
		}
		r.Key = value
	case door.EntryAddress:
		r.Address = gate.ParseAddress(value)
	case string(parsed.FactPath):
		r.Target = value
	case string(parsed.FactMethod):
		r.Method = value
	case string(parsed.FactHost):
		r.Host = value
	case door.DeclarationKey:
		r.Declared = gate.ParseDeclaration(value)
	case door.EntryForwardedFor:
		c.header(clientaddr.Header, value)
	case door.EntryTicket:
		c.ticket = value
	case door.EntryStatus:
		c.response.Status, _ = strconv.Atoi(value) // 0 stands for none.
	case door.EntryGRPCStatus:
		c.grpcStatus = value
	case door.EntryFlags:
		flags, _ := strconv.ParseUint(value, 10, 64)
		c.response.Aborted = flags&clientLeft != 0
	default:
		attribute := gate.Attribute{Fact: parsed.Fact(key), Value: value}
		if name, isHeader := parsed.Header.Name(attribute.Fact); isHeader {
			c.header(strings.ToLower(name), value)
		} else if strings.HasPrefix(key, "response_") {
			c.response.Amounts = append(c.response.Amounts, attribute)
		} else if strings.Contains(key, ".") {
			r.Attributes = append(r.Attributes, attribute)
		}
	}
}

// header takes each header once, as several descriptors may repeat it.
func (c *call) header(name, value string) {
	if _, seen := c.request.Header(name); !seen {
		c.request.Headers = append(c.request.Headers, gate.Header{Name: name, Value: value})
	}
}

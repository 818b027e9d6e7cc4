// Package message has what the gate is told of a request, and what the API is told of its caller.
package message

import (
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans/parsed"
)

// Attribute is the value of a metadata, claim or response fact.
type Attribute struct {
	Fact  parsed.Fact
	Value string
}

// Request is one call to the API. Its text may hold any bytes.
type Request struct {
	Method, Host string
	// Target is the path and query, as the client sent them.
	Target  string
	Headers []Header
	// Key is an API key that is given apart from the headers. It is read as the
	// policy's first key header would be.
	Key string
	// Body is needed only where a rule reads it. BodyIsCut says that it is only a first part.
	// The gate keeps none of its bytes once the request is decided.
	Body      []byte
	BodyIsCut bool
	// BodyOnRequest says that a body may follow, and has not been read. If a rule needs
	// it, the decision is NeedsBody, and the sender asks again with the body.
	BodyOnRequest bool
	// Attributes are the request's metadata and verified claims.
	Attributes []Attribute

	// Address is the client as a proxy resolved it, Peer is the other end of the
	// proxy's connection, and Proxy is the proxy itself. Any may be unknown.
	Address, Peer, Proxy netip.Addr
	// UnixPeer says that the proxy's connection is a Unix socket.
	UnixPeer bool

	// Hits multiplies what the request costs the plan; 0 means 1.
	Hits int64
	// Peek decides, but charges and counts nothing.
	Peek bool

	// Declared says what the sender supplies. A rule that needs something else
	// fails the request, as it could not be counted rightly.
	Declared *Declaration
	// HasAllHeaders declares the method, host, path and every header.
	HasAllHeaders bool
	// Inline says that the sender sees the whole request and response, and follows the
	// request itself. Its decision has a Follower in place of a Ticket.
	Inline bool
	// MayWait says that the sender can hold the request while it waits for room.
	MayWait bool
}

// UnreadBodyHeld is the most bytes that a sender is taken to hold of a body which the gate has not read.
const UnreadBodyHeld = 1 << 20

// HeldBytes is how much of its body a request keeps in memory while it waits.
func (r *Request) HeldBytes() int64 {
	return max(int64(len(r.Body)), min(r.StatedLength(), UnreadBodyHeld))
}

// ParseAddress reads an address as proxies write them: bare, with a port, in
// brackets or IPv4-mapped. Anything else gives the zero Addr.
func ParseAddress(text string) netip.Addr { return clientaddr.Parse(text) }

// Header returns a header's lines joined by commas, as Envoy joins them.
func (r *Request) Header(name string) (value string, present bool) {
	var lines []string
	for _, h := range r.Headers {
		switch {
		case h.Name != name:
		case !present:
			value, present = h.Value, true
		default:
			lines = append(lines, h.Value)
		}
	}
	if lines != nil {
		value += "," + strings.Join(lines, ",")
	}
	return value, present
}

// Arrival is what the request tells of its way through proxies.
func (r *Request) Arrival(id *parsed.Identity) clientaddr.Arrival {
	arrival := clientaddr.Arrival{
		Resolved: r.Address,
		Peer:     r.Peer,
		Envoy:    r.Proxy,
		UnixPeer: r.UnixPeer || r.Declared.Has(parsed.FactUnixPeer),
		Appended: r.Declared.Has(parsed.FactAppends),
	}
	arrival.ForwardedFor, _ = r.Header(clientaddr.Header)
	if arrival.Appended || arrival.UnixPeer && r.Declared != nil {
		arrival.Outdated = r.Declared.trust != "" && r.Declared.trust != id.Trust
	}
	return arrival
}

// ClientAddress is the address that the policy's trusted proxies vouch for. It may be unknown.
func (r *Request) ClientAddress(id *parsed.Identity) netip.Addr {
	return r.Arrival(id).Client(clientaddr.Trust{Hops: id.TrustedHops, Proxies: id.TrustedProxies})
}

// StatedLength is the request's content-length, or 0 if it has none.
func (r *Request) StatedLength() int64 {
	header, stated := r.Header("content-length")
	if !stated {
		return 0
	}
	length, _ := strconv.ParseInt(header, 10, 64) // The proxy has checked it.
	return length
}

// Supplies reports whether the request has a fact, or is known to lack it. A
// declaration does not count where the request shows it to be false.
func (r *Request) Supplies(fact parsed.Fact) bool {
	_, inResponse := parsed.ResponseHeader.Name(fact)
	switch {
	case r.Inline && (inResponse || fact == parsed.FactBody || fact == parsed.FactSettles || fact == parsed.FactFollows):
		return true
	case r.Declared != DeclaresAll && r.disproves(fact):
		return false
	}
	return r.has(fact) || r.Declared.Has(fact)
}

// disproves reports whether the request must have a fact that did not come with it.
func (r *Request) disproves(fact parsed.Fact) bool {
	switch fact {
	case parsed.FactBody:
		return int64(len(r.Body)) < r.StatedLength()
	case parsed.FactPath:
		return !r.has(fact) && r.Method != http.MethodConnect
	case parsed.FactMethod, parsed.FactHost:
		return !r.has(fact)
	}
	return false
}

// FalseWord returns a word of the declaration about the proxy's peer that the request
// disproves, or "". Believing it would let a client choose its own address.
func (r *Request) FalseWord(id *parsed.Identity) parsed.Fact {
	if id.TrustedHops == 0 && len(id.TrustedProxies) == 0 || !r.Peer.IsValid() {
		return ""
	}
	if r.Declared.Has(parsed.FactUnixPeer) {
		return parsed.FactUnixPeer
	}
	// Envoy's own answer, where there is one, does not rest on the word.
	if !r.Declared.Has(parsed.FactAppends) || r.Address.IsValid() || r.Peer.IsLoopback() {
		return ""
	}
	forwardedFor, _ := r.Header(clientaddr.Header)
	_, last := clientaddr.CutLast(forwardedFor)
	if last != clientaddr.Plain(r.Peer) {
		return parsed.FactAppends
	}
	return ""
}

func (r *Request) has(fact parsed.Fact) bool {
	switch fact {
	case parsed.FactPath:
		return r.HasAllHeaders || r.Target != ""
	case parsed.FactMethod:
		return r.HasAllHeaders || r.Method != ""
	case parsed.FactBody:
		return len(r.Body) > 0
	case parsed.FactHost:
		return r.HasAllHeaders || r.Host != ""
	}
	if name, isHeader := parsed.Header.Name(fact); isHeader {
		_, present := r.Header(name)
		return r.HasAllHeaders || present
	}
	_, present := FindAttribute(r.Attributes, fact)
	return present
}

// Path is the target without its query, which may hold a key.
func (r *Request) Path() string {
	path, _, _ := strings.Cut(r.Target, "?")
	return path
}

// QueryPairs yields the query's parameters, still escaped.
func (r *Request) QueryPairs(yield func(name, value string) bool) {
	_, query, _ := strings.Cut(r.Target, "?")
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if name != "" && !yield(name, value) {
			return
		}
	}
}

// FindAttribute returns the first value of a fact.
func FindAttribute(attributes []Attribute, fact parsed.Fact) (string, bool) {
	for _, a := range attributes {
		if a.Fact == fact {
			return a.Value, true
		}
	}
	return "", false
}

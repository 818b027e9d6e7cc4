package message

import (
	"errors"
	"fmt"
	"strings"
)

// ExampleAddress stands in where a person gives none. It is reserved for documentation.
const ExampleAddress = "192.0.2.1"

// Example is a request as a person types it.
type Example struct {
	Method  string   `json:"method" required:"false"`
	Path    string   `json:"path" doc:"With any query."`
	Key     string   `json:"key,omitempty"`
	Address string   `json:"address,omitempty" doc:"The peer: x-forwarded-for counts as the policy says."`
	Headers []string `json:"headers,omitempty" doc:"Each is NAME:VALUE."`
	Body    string   `json:"body,omitempty" doc:"Needed where a rule or an allow reads it."`
}

// Request returns the request, from a sender that supplies everything. Its
// errors repeat no header and no query, which may hold a key.
func (x Example) Request() (*Request, error) {
	r := &Request{
		Method:        strings.ToUpper(x.Method),
		Target:        x.Path,
		Key:           x.Key,
		Body:          []byte(x.Body),
		Peer:          ParseAddress(x.Address),
		HasAllHeaders: true,
		Declared:      DeclaresAll,
	}
	if !strings.HasPrefix(x.Path, "/") {
		return nil, errors.New("the path must start with /")
	}
	if x.Address != "" && !r.Peer.IsValid() {
		return nil, fmt.Errorf("%q is not an IP address", x.Address)
	}
	for _, line := range x.Headers {
		name, value, found := strings.Cut(line, ":")
		h := Header{strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)}
		if !found || h.Name == "" {
			return nil, errors.New("write a header as NAME:VALUE")
		}
		r.Headers = append(r.Headers, h)
		if h.Name == "host" {
			r.Host = h.Value
		}
	}
	return r, nil
}

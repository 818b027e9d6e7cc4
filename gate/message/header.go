package message

// Header is one line of a request or response. Its name is in lower case.
type Header struct{ Name, Value string }

// The response headers of CORS.
const (
	AllowOriginHeader      = "access-control-allow-origin"
	AllowCredentialsHeader = "access-control-allow-credentials"
	ExposeHeadersHeader    = "access-control-expose-headers"
)

// Merge is how one of a Decision's headers joins the API's own of that name.
type Merge int

const (
	// Replace takes the place of the API's header.
	Replace Merge = iota
	// Append adds to the API's header, which is a list.
	Append
	// IfAbsent yields to the API's header.
	IfAbsent
)

// Merge says how the header joins a response of the API. The API's own CORS headers survive.
func (h Header) Merge() Merge {
	switch h.Name {
	case AllowOriginHeader, AllowCredentialsHeader:
		return IfAbsent
	case ExposeHeadersHeader, "vary":
		return Append
	}
	return Replace
}

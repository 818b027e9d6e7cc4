package plans

import (
	"html"
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/internal/placeholder"
	"github.com/plangate/plangate/internal/yamlread"
)

// Headers says which headers tell a caller about their limits.
type Headers struct {
	XRateLimit, IETF, IETFLegacy bool
	Custom                       []CustomHeader
}

// CustomHeader is a header of the policy's own. Its name is in lower case.
type CustomHeader struct {
	Name  string
	Value placeholder.Template
}

// The headers of the built-in styles. Each trio is limit, remaining and reset.
var (
	XRateLimitHeaders = [3]string{"x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"}
	LegacyHeaders     = [3]string{"ratelimit-limit", "ratelimit-remaining", "ratelimit-reset"}
)

// The headers of the IETF draft. The legacy style has PolicyHeader too.
const (
	IETFHeader   = "ratelimit"
	PolicyHeader = "ratelimit-policy"
)

// Names lists the headers that may be sent.
func (h *Headers) Names() []string {
	var names []string
	if h.XRateLimit {
		names = append(names, XRateLimitHeaders[:]...)
	}
	if h.IETFLegacy {
		names = append(names, LegacyHeaders[:]...)
	}
	if h.IETF {
		names = append(names, IETFHeader)
	}
	if h.IETF || h.IETFLegacy {
		names = append(names, PolicyHeader)
	}
	for _, custom := range h.Custom {
		names = append(names, custom.Name)
	}
	return names
}

// Refusal is the answer to a request over a limit, in an API's own format.
type Refusal struct {
	Status int
	// Body is nil to keep the standard one.
	Body        *placeholder.Template
	ContentType string
	// Escape makes a caller's text safe in the body.
	Escape func(string) string
}

// reservedHeaders frame the response, or are set by a refusal itself.
var reservedHeaders = []string{
	"connection", "content-encoding", "content-length", "content-type", "host", "keep-alive",
	"retry-after", "te", "transfer-encoding", "upgrade", "www-authenticate", "x-content-type-options",
}

// readHeaders returns nil for an absent value.
func readHeaders(v yamlread.Value) *Headers {
	if !v.Present() {
		return nil
	}
	h, items := &Headers{}, v.Some()
	for _, item := range items {
		if item.IsMap() {
			for _, pair := range item.Pairs() {
				h.Custom = append(h.Custom, readCustomHeader(pair))
			}
			continue
		}
		style := item.Choice("x-ratelimit", "ietf", "ietf-legacy", "none")
		h.XRateLimit, h.IETF, h.IETFLegacy = h.XRateLimit || style == 0, h.IETF || style == 1, h.IETFLegacy || style == 2
		if style == 3 && len(items) > 1 {
			item.Errorf("headers: none stands alone")
		}
	}
	names := h.Names()
	for i, name := range names {
		if slices.Index(names, name) < i {
			v.Errorf("the header %s would be sent twice", name)
		}
	}
	return h
}

func readCustomHeader(pair yamlread.Pair) CustomHeader {
	name, _ := pair.Name.Text()
	header := CustomHeader{Name: strings.ToLower(name)}
	if pair.Name.Check(checkHeaderName(name)) && slices.Contains(reservedHeaders, header.Name) {
		pair.Name.Errorf("the header %s cannot be set here", header.Name)
	}
	text, _ := pair.Value.Text()
	if !httpguts.ValidHeaderFieldValue(text) {
		pair.Value.Errorf("a header's value is one line, with no control characters")
	}
	var err error
	header.Value, err = placeholder.Compile(text)
	pair.Value.Check(err)
	return header
}

// readRefusal returns nil for an absent value.
func readRefusal(v yamlread.Value) *Refusal {
	if !v.Present() {
		return nil
	}
	f := v.Fields("status", "body", "content_type")
	r, body := &Refusal{Status: int(f.Get("status").Int(400, 599, 429))}, f.Get("body")
	if !body.Present() {
		f.Get("content_type").Errorf("content_type needs a body")
		return r
	}
	var text string
	if body.IsMap() || body.IsList() {
		text = body.JSON()
	} else {
		text, _ = body.Text()
	}
	template, err := placeholder.Compile(text)
	if err != nil {
		body.Errorf("%v", err)
		return r
	}
	r.Body = &template
	if r.ContentType, _ = f.Get("content_type").Text(); r.ContentType == "" {
		r.ContentType = impliedContentType(text)
	}
	switch mediaType, _, err := mime.ParseMediaType(r.ContentType); {
	case err != nil || !httpguts.ValidHeaderFieldValue(r.ContentType):
		f.Get("content_type").Errorf("%q is not a media type", r.ContentType)
	case strings.HasSuffix(mediaType, "json"):
		if r.Escape = placeholder.EscapeJSON; !template.IsJSON() {
			body.Errorf("the body is not valid JSON; put text placeholders inside quotes, or set content_type: text/plain")
		}
	case strings.HasSuffix(mediaType, "html") || strings.HasSuffix(mediaType, "xml"):
		r.Escape = html.EscapeString
	case mediaType == "text/plain":
		r.Escape = func(text string) string { return text }
	default:
		f.Get("content_type").Errorf("%q: a body is JSON, HTML, XML or text/plain, so that a caller's text can be escaped", mediaType)
	}
	return r
}

func impliedContentType(body string) string {
	switch {
	case strings.HasPrefix(body, "<"):
		return "text/html; charset=utf-8"
	case strings.IndexAny(body, "{[") == 0 && strings.Contains(body, `"`):
		return "application/json"
	}
	return "text/plain; charset=utf-8"
}

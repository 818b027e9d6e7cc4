package answer

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// setErrorBody gives a refusal its body. The template is that of the refusal's
// own format; without one, the policy's errors decide.
func (w *writer) setErrorBody(template *parsed.Body, shown Gauge) {
	d := w.decision
	contentType, _ := w.request.Header("content-type")
	protocol, _, _ := strings.Cut(contentType, "+")
	if isGRPC(protocol) {
		d.isGRPC = true
		d.addHeader("content-type", protocol)
		d.addHeader("grpc-status", grpcStatus(d.Reason))
		d.addHeader("grpc-message", url.PathEscape(d.Detail))
		return
	}
	format := w.policy.Errors
	if template == nil {
		template = format.Body
	}
	switch {
	case template != nil:
		body, _ := template.Fill(w.placeholders(shown), template.Escape)
		d.setBody(template.ContentType, body)
	case format.OpenAI:
		d.setBody("application/json", jsonLine(newOpenAIError(d)))
	case format.Anthropic:
		d.setBody("application/json", jsonLine(newAnthropicError(d)))
	default:
		d.setBody("application/problem+json", jsonLine(newProblem(d)))
	}
}

func jsonLine[T problem | openAIError | anthropicError](body T) string {
	text, _ := json.Marshal(body) // Strings and numbers always marshal.
	return string(text) + "\n"
}

// problem is an RFC 9457 body, with the members of the IETF RateLimit draft.
type problem struct {
	Type     string   `json:"type"`
	Title    string   `json:"title"`
	Status   int      `json:"status"`
	Detail   string   `json:"detail"`
	Violated []string `json:"violated-policies,omitempty"`
}

func newProblem(d *Decision) problem {
	p := problem{Type: "about:blank", Title: http.StatusText(d.Status), Status: d.Status, Detail: d.Detail}
	if d.Reason == Limited {
		p.Type = "https://iana.org/assignments/http-problem-types#quota-exceeded"
		p.Title = http.StatusText(http.StatusTooManyRequests)
	}
	if d.Reason == Limited && d.Status == http.StatusPaymentRequired {
		p.Title = http.StatusText(d.Status)
	}
	if d.Limit != "" && d.Reason != Forbidden {
		p.Violated = []string{d.Limit}
	}
	return p
}

// openAIError is what OpenAI's SDKs read. They choose the error's class by the status.
type openAIError struct {
	Error struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	} `json:"error"`
}

func newOpenAIError(d *Decision) openAIError {
	var body openAIError
	e := &body.Error
	e.Message = d.Detail
	e.Type = "invalid_request_error"
	e.Code = string(d.Reason)
	switch {
	case d.Reason == Limited && !d.isWorthRetrying():
		e.Type = "insufficient_quota"
		e.Code = "insufficient_quota"
	case d.Reason == Limited:
		e.Type = "rate_limit_error"
		e.Code = "rate_limit_exceeded"
	case d.Reason == Unauthenticated:
		e.Code = "invalid_api_key"
	case d.Reason == Unavailable:
		e.Type = "server_error"
	}
	return body
}

// anthropicError is what Anthropic's SDKs read.
type anthropicError struct {
	Type  string `json:"type"`
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
}

var anthropicTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
}

func newAnthropicError(d *Decision) anthropicError {
	body := anthropicError{Type: "error"}
	body.Error.Message = d.Detail
	name, isListed := anthropicTypes[d.Status]
	switch {
	case isListed:
		body.Error.Type = name
	case d.Status >= http.StatusInternalServerError:
		body.Error.Type = "api_error"
	default:
		body.Error.Type = "invalid_request_error"
	}
	return body
}

// isGRPC takes a content type without the message format that may follow its "+".
func isGRPC(protocol string) bool {
	return protocol == "application/grpc" || protocol == "application/grpc-web" || protocol == "application/grpc-web-text"
}

// grpcStatus goes by the reason, as a policy may have chosen any HTTP status.
func grpcStatus(reason Reason) string {
	switch reason {
	case Limited, Suspended:
		return "8" // RESOURCE_EXHAUSTED
	case Unauthenticated:
		return "16" // UNAUTHENTICATED
	case Banned, Blocked, Forbidden:
		return "7" // PERMISSION_DENIED
	case BadRequest:
		return "3" // INVALID_ARGUMENT
	}
	return "14" // UNAVAILABLE
}

package gate

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
)

// body is a request's JSON body, read in one pass for all rules that may need it.
type body struct {
	meter.Request
	// refused says why it cannot be read.
	refused *refusal
}

// bodyFor returns the body with the fields that a rule reads. Shadow rules get a
// pass of their own, so that a fault in a field which only they read refuses nothing.
func (r *readings) bodyFor(rule *parsed.Rule) *body {
	if !r.needsBody(rule) {
		return &body{Request: meter.Request{Call: meter.Call{Work: r.work()}}}
	}
	cached := &r.cachedBody
	if rule.Shadow {
		cached = &r.cachedShadowBody
	}
	if *cached == nil {
		*cached = r.readBody(rule.Shadow)
	}
	return *cached
}

func (r *readings) readBody(forShadowRules bool) *body {
	header := func(name string) string {
		value, _ := r.request.Header(name)
		return value
	}
	options := meter.RequestOptions{
		Method:          r.method(),
		Target:          r.request.Target,
		Upgrade:         r.upgrade(),
		ContentType:     header("content-type"),
		ContentEncoding: header("content-encoding"),
		Header:          header,
		MaxBody:         r.maxBody,
	}
	for _, rule := range r.bodyRules {
		if rule.Shadow == forShadowRules {
			addWantedFields(&options, rule)
		}
	}
	read, err := meter.ReadRequest(r.request.Body, options)
	if errors.Is(err, meter.ErrTooLarge) {
		return &body{refused: bodyTooLarge(r.maxBody)}
	}
	if err != nil {
		return &body{refused: badRequest(fmt.Sprintf("The request is refused, as %v.", err))}
	}
	read.Work = r.distrustIfFree(read.Work)
	return &body{Request: read}
}

func addWantedFields(options *meter.RequestOptions, rule *parsed.Rule) {
	options.LLM = options.LLM || rule.ChargesLLM()
	for _, field := range rule.Match.Body {
		options.Paths = appendNew(options.Paths, field.Path)
	}
	for _, by := range rule.By {
		if by.Kind == parsed.ByBody {
			options.Paths = appendNew(options.Paths, by.Argument)
		}
	}
	for _, x := range rule.Expressions() {
		for _, path := range x.Body {
			options.RawPaths = appendNew(options.RawPaths, path)
		}
	}
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// checkBodySize refuses a body past max_body. Envoy sends none, or only a part,
// of such a body, so its headers tell.
func checkBodySize(r *Request, maxBody int) *refusal {
	if !r.BodyIsCut && len(r.Body) <= maxBody && r.StatedLength() <= int64(maxBody) {
		return nil
	}
	return bodyTooLarge(maxBody)
}

func bodyTooLarge(maxBody int) *refusal {
	detail := fmt.Sprintf("The body is larger than the %d bytes that this path takes.", maxBody)
	return &refusal{Reason: BadRequest, Status: http.StatusRequestEntityTooLarge, Detail: detail}
}

// fitOfBody is loose for a value in another letter case, which some APIs take for the same.
func fitOfBody(m *match) fit {
	result := exact
	for _, field := range m.rule.Match.Body {
		value, present := m.field(field.Path)
		switch {
		case !present || !field.Matches(value):
			return fit{noFit, "the body's " + field.Path + " differs"}
		case !field.MatchesExactly(value):
			result = fit{looseFit, "the body's " + field.Path + " is another spelling"}
		}
	}
	return result
}

// countedBodyValue is the one value under which all spellings of a body's field are counted.
func countedBodyValue(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

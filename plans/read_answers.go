package plans

import (
	"html"
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/internal/placeholder"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// reservedHeaders frame the response, or are set by a refusal itself.
var reservedHeaders = []string{
	"connection", "content-encoding", "content-length", "content-type", "host", "keep-alive",
	"retry-after", "te", "transfer-encoding", "upgrade", "www-authenticate", "x-content-type-options",
}

// readHeaders returns nil for an absent value.
func (l *loader) readHeaders(v yamlread.Value) *parsed.Headers {
	if !v.Present() {
		return nil
	}
	h := &parsed.Headers{}
	items := v.Some()
	for _, item := range items {
		if item.IsMap() {
			h.Custom = append(h.Custom, l.readCustomHeaders(item)...)
			continue
		}
		style := readChoice(item, "", "x-ratelimit", "ietf", "ietf-legacy", "openai", "anthropic", "none")
		switch style {
		case "x-ratelimit":
			h.XRateLimit = true
		case "ietf":
			h.IETF = true
		case "ietf-legacy":
			h.IETFLegacy = true
		case "openai":
			h.OpenAI = true
		case "anthropic":
			h.Anthropic = true
		case "none":
			if len(items) > 1 {
				item.Errorf("headers: none stands alone")
			}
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

func (l *loader) readCustomHeaders(v yamlread.Value) []parsed.CustomHeader {
	var headers []parsed.CustomHeader
	for _, pair := range v.Pairs() {
		name, _ := read(pair.Name, parseHeaderName)
		if slices.Contains(reservedHeaders, name) {
			pair.Name.Errorf("the header %s cannot be set here", name)
		}
		text, _ := pair.Value.Text()
		if !httpguts.ValidHeaderFieldValue(text) {
			pair.Value.Errorf("a header's value is one line, with no control characters")
		}
		template, _ := l.compileTemplate(text, pair.Value)
		headers = append(headers, parsed.CustomHeader{Name: name, Value: template})
	}
	return headers
}

// readRefusal returns nil for an absent value.
func (l *loader) readRefusal(v yamlread.Value) *parsed.RefusalFormat {
	if !v.Present() {
		return nil
	}
	f := v.Fields("status", "body", "content_type", "headers")
	return &parsed.RefusalFormat{
		Status:  int(f.Get("status").Int(400, 599, 0)),
		Body:    l.readBody(f.Get("body"), f.Get("content_type")),
		Headers: l.readCustomHeaders(f.Get("headers")),
	}
}

func (l *loader) readErrors(v yamlread.Value) parsed.Errors {
	if v.IsMap() {
		f := v.Fields("body", "content_type")
		require(v, f, "a template for errors", "body")
		return parsed.Errors{Body: l.readBody(f.Get("body"), f.Get("content_type"))}
	}
	if strings.ContainsAny(v.Raw(), "{<") && !strings.HasPrefix(v.Raw(), "${") {
		return parsed.Errors{Body: l.readBody(v, yamlread.Value{})}
	}
	format := readChoice(v, "", "openai", "anthropic")
	return parsed.Errors{OpenAI: format == "openai", Anthropic: format == "anthropic"}
}

// readBody returns nil for an absent value.
func (l *loader) readBody(v, contentType yamlread.Value) *parsed.Body {
	if !v.Present() {
		contentType.Errorf("content_type needs a body")
		return nil
	}
	var text string
	if v.IsMap() || v.IsList() {
		text = v.JSON()
	} else {
		text, _ = v.Text()
	}
	template, ok := l.compileTemplate(text, v)
	if !ok {
		return nil
	}
	body := &parsed.Body{Template: template}
	body.ContentType, _ = contentType.Text()
	if body.ContentType == "" {
		body.ContentType = impliedContentType(text)
	}
	mediaType, _, err := mime.ParseMediaType(body.ContentType)
	switch {
	case err != nil || !httpguts.ValidHeaderFieldValue(body.ContentType):
		contentType.Errorf("%q is not a media type", body.ContentType)
	case strings.HasSuffix(mediaType, "json"):
		body.Escape = placeholder.EscapeJSON
		if !template.IsJSON() {
			v.Errorf("the body is not valid JSON; put text placeholders inside quotes, or set content_type: text/plain")
		}
	case strings.HasSuffix(mediaType, "html") || strings.HasSuffix(mediaType, "xml"):
		body.Escape = html.EscapeString
	case mediaType == "text/plain":
		body.Escape = func(text string) string { return text }
	default:
		contentType.Errorf("%q: a body is JSON, HTML, XML or text/plain, so that a caller's text can be escaped", mediaType)
	}
	return body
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

// writtenTemplate is a template and where it stands.
type writtenTemplate struct {
	placeholder.Template
	at yamlread.Value
}

func (l *loader) compileTemplate(text string, at yamlread.Value) (placeholder.Template, bool) {
	template, err := placeholder.Compile(text)
	if err != nil {
		at.Errorf("%v", err)
		return template, false
	}
	l.templates = append(l.templates, writtenTemplate{template, at})
	return template, true
}

// checkTemplates reports each {remaining:NAME} whose name is no plan, rule or limit.
func (l *loader) checkTemplates() {
	if !slices.ContainsFunc(l.templates, func(t writtenTemplate) bool { return len(t.LimitNames()) > 0 }) {
		return
	}
	known := l.showableNames()
	for _, template := range l.templates {
		for _, name := range template.LimitNames() {
			if !slices.ContainsFunc(known, func(other string) bool { return strings.EqualFold(other, name) }) {
				template.at.Errorf("a placeholder names %q, which is no plan, rule or limit that callers may see; %s",
					name, yamlread.Suggest(name, known))
			}
		}
	}
}

// showableNames lists what a placeholder may name.
func (l *loader) showableNames() []string {
	names := []string{placeholder.CallersPlan}
	addLimits := func(terms *store.Terms) {
		for _, limit := range terms.Limits {
			if !limit.Shadow && !limit.Hidden {
				names = append(names, limit.Name)
			}
		}
	}
	for _, rule := range l.policy.Rules {
		names = append(names, rule.Name)
		addLimits(rule.Terms)
	}
	for _, plan := range l.policy.Plans {
		names = append(names, plan.Name)
		addLimits(plan.Terms)
		for _, terms := range plan.RuleTerms {
			addLimits(terms)
		}
	}
	return sortedSet(names)
}

func readCORS(v yamlread.Value) *parsed.CORS {
	if !v.Present() {
		return nil
	}
	f := v.Fields("origins", "credentials")
	require(v, f, "cors", "origins")
	cors := &parsed.CORS{Origins: readEach(f.Get("origins"), parsed.ParseOrigin), Credentials: f.Get("credentials").Bool()}
	if slices.Contains(cors.Origins, "*") {
		if cors.Credentials {
			f.Get("credentials").Errorf("with credentials, list the origins; otherwise any site could call as your users")
		}
		cors.Origins = []string{"*"}
	}
	return cors
}

package accesslog

import (
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

var errJSON = errors.New("it is not a whole JSON object")

// jsonField puts one value of a JSON line into an entry.
type jsonField func(e *Entry, value string) error

func textField(field func(*Entry) *string) jsonField {
	return func(e *Entry, value string) error {
		*field(e) = value
		return nil
	}
}

// jsonFields has the names that Istio, Envoy Gateway, Contour and Envoy's own
// examples give each field, as normalName writes them.
var jsonFields = []struct {
	names []string
	set   jsonField
}{
	{[]string{"start-time", "timestamp", "time"}, (*Entry).setStart},
	{[]string{"duration", "duration-ms"}, (*Entry).setDuration},
	{[]string{"response-code", "status"}, (*Entry).setStatus},
	{[]string{"method"}, textField(func(e *Entry) *string { return &e.Method })},
	{[]string{"path", "x-envoy-origin-path"}, textField(func(e *Entry) *string { return &e.Target })},
	{[]string{"authority", "host"}, textField(func(e *Entry) *string { return &e.Host })},
	{[]string{"downstream-direct-remote-address"}, textField(func(e *Entry) *string { return &e.Peer })},
	{[]string{"downstream-remote-address", "remote-address"}, textField(func(e *Entry) *string { return &e.Client })},
	{[]string{"x-forwarded-for"}, textField(func(e *Entry) *string { return &e.ForwardedFor })},
	{[]string{"user-agent"}, textField(func(e *Entry) *string { return &e.UserAgent })},
	{[]string{"account", "x-plangate-account"}, textField(func(e *Entry) *string { return &e.Account })},
	{[]string{"plan", "x-plangate-plan"}, textField(func(e *Entry) *string { return &e.Plan })},
}

// normalName makes "X_Forwarded_For", ":authority" and "@timestamp" like their other spellings.
func normalName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(name, ":@")), "_", "-")
}

// jsonParser reads lines that are each a JSON object.
type jsonParser struct {
	byNormalName map[string]jsonField
	// byName remembers the spellings that the log uses. A field that is not wanted has nil.
	byName map[string]jsonField
}

// maxSpellings bounds jsonParser.byName, for a log whose names keep changing.
const maxSpellings = 1000

func newJSONParser(headers []string) jsonParser {
	p := jsonParser{byNormalName: map[string]jsonField{}, byName: map[string]jsonField{}}
	for _, name := range headers {
		p.byNormalName[normalName(name)] = func(e *Entry, value string) error {
			e.Headers = append(e.Headers, Header{name, value})
			return nil
		}
	}
	for _, field := range jsonFields {
		for _, name := range field.names {
			p.byNormalName[name] = field.set
		}
	}
	return p
}

func (p *jsonParser) field(name string) jsonField {
	set, isKnown := p.byName[name]
	if isKnown {
		return set
	}
	set = p.byNormalName[normalName(name)]
	if len(p.byName) < maxSpellings {
		p.byName[strings.Clone(name)] = set
	}
	return set
}

func (p *jsonParser) parse(line string, e *Entry) error {
	if !gjson.Valid(line) {
		return errJSON
	}
	var err error
	gjson.Parse(line).ForEach(func(name, value gjson.Result) bool {
		set := p.field(name.Str)
		if set == nil {
			return true
		}
		text := orEmpty(value.String())
		if text != "" {
			err = set(e, text)
		}
		return err == nil
	})
	return err
}

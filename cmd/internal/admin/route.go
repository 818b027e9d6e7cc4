package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/access"
)

// Route is one call of the API, which takes an In and answers with an Out. The
// server, the OpenAPI description and the command line all work from it.
//
// In is a struct. A POST sends it as JSON. A GET sends its fields, which are all
// text, as query parameters under their JSON names. A field with a path tag fills
// the part of the path that has its name.
type Route[In, Out any] struct{ *route }

// route is a Route without its type parameters, so that all fit in one list.
type route struct {
	// id is the operationId in the description.
	id string
	// pattern is a method and a path, as http.ServeMux takes them.
	pattern string
	// role is the least one that may make the call.
	role access.Role
	// otherRole, if set, may make the call too.
	otherRole access.Role
	needs     need
	// ignoresBody marks a POST that takes nothing but its path.
	ignoresBody bool
	// mayTakeLong frees a call from callTimeout, as its time grows with all that is stored.
	mayTakeLong bool
	summary     string
	description string

	// The rest is filled in by declare.
	method, path string
	in, out      reflect.Type
	parameters   []parameter
	serve        func(*API, http.ResponseWriter, *http.Request)
}

// need is what a server must have been started with to answer a call.
type need int

const (
	needsPolicy need = iota + 1
	needsDescriptors
)

// parameter is a field of a route's input that travels in the URL.
type parameter struct {
	name   string
	inPath bool
	field  reflect.StructField
}

// callTimeout gets a client an answer from a server whose books hang.
const callTimeout = 25 * time.Second

// routes has every route that was declared.
var routes []*route

// declare adds a route to the API, with its handler.
func declare[In, Out any](r route, handle func(*API, *http.Request, In) (Out, error)) Route[In, Out] {
	r.method, r.path, _ = strings.Cut(r.pattern, " ")
	r.in = reflect.TypeFor[In]()
	r.out = reflect.TypeFor[Out]()
	r.parameters = parametersOf(r.in, r.method)
	declared := Route[In, Out]{&r}
	r.serve = func(a *API, w http.ResponseWriter, request *http.Request) {
		if !r.mayTakeLong {
			ctx, cancel := context.WithTimeout(request.Context(), callTimeout)
			defer cancel()
			request = request.WithContext(ctx)
		}
		var out Out
		in, err := declared.read(w, request)
		if err == nil {
			out, err = handle(a, request, in)
		}
		writeResult(w, out, err)
	}
	routes = append(routes, &r)
	return declared
}

func parametersOf(in reflect.Type, method string) (parameters []parameter) {
	for _, field := range reflect.VisibleFields(in) {
		pathName, inPath := field.Tag.Lookup("path")
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case inPath:
			parameters = append(parameters, parameter{name: pathName, inPath: true, field: field})
		case method == http.MethodGet && !field.Anonymous:
			parameters = append(parameters, parameter{name: jsonName, field: field})
		}
	}
	return parameters
}

func (r *route) hasBody() bool { return r.method == http.MethodPost && !r.ignoresBody }

// read takes a call's input from its body and its URL.
func (r Route[In, Out]) read(w http.ResponseWriter, request *http.Request) (in In, err error) {
	if r.hasBody() {
		err = readBody(w, request, &in)
		if err != nil {
			return in, err
		}
	}
	for _, p := range r.parameters {
		value := request.URL.Query().Get(p.name)
		if p.inPath {
			value = request.PathValue(p.name)
		}
		reflect.ValueOf(&in).Elem().FieldByIndex(p.field.Index).SetString(value)
	}
	return in, nil
}

// NewRequest returns the request that makes the call on the admin port at baseURL. It has no token yet.
func (r Route[In, Out]) NewRequest(ctx context.Context, baseURL string, in In) (*http.Request, error) {
	target := r.path
	query := url.Values{}
	for _, p := range r.parameters {
		value := reflect.ValueOf(in).FieldByIndex(p.field.Index).String()
		switch {
		case p.inPath:
			target = strings.Replace(target, "{"+p.name+"}", url.PathEscape(value), 1)
		case value != "":
			query.Set(p.name, value)
		}
	}
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	var body io.Reader
	if r.hasBody() {
		text, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(text)
	}
	return http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(baseURL, "/")+target, body)
}

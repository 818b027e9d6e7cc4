package meter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const defaultMaxBody = 8 << 20

var byteOrderMark = []byte("\xef\xbb\xbf")

// RequestOptions describe a request, and say what is wanted of its body.
type RequestOptions struct {
	// Method is the request's method, and Target its path and query, as sent.
	Method, Target string
	// Upgrade is the request's header of that name.
	Upgrade string
	// ContentType and ContentEncoding are the request's headers, with repeats joined by commas.
	ContentType, ContentEncoding string
	// Header, if set, returns any other header by its name in lower case, or "".
	Header func(name string) string
	// MaxBody is the most bytes that a compressed body may expand to. It is 8 MiB by default.
	MaxBody int
	// Paths are the fields to read, such as "model" or "metadata.user".
	Paths []string
	// RawPaths are more fields to read, which may also be objects and lists.
	RawPaths []string
	// LLM also reads the request as a call to a language model.
	LLM bool
}

// Request is what a request's body asks for.
type Request struct {
	// Fields has the value at each wanted path that has one, other than null. A
	// string is decoded, and a number has one spelling: 1.0 and 1e0 are "1". Where
	// the URL names the model, "model" is that.
	Fields map[string]string
	// Raw has the JSON at each of the RawPaths that the body has, and likewise the URL's model.
	Raw map[string]string
	// Call is set with RequestOptions.LLM. Its models are also set where "model" is wanted.
	Call
}

// requestReader holds what is known of a request while it is read.
type requestReader struct {
	options  RequestOptions
	path     urlPath
	endpoint endpoint
	// body is JSON, whatever form the client sent it in.
	body  []byte
	files files
	found values
}

// ReadRequest reads a body that is JSON or, where an LLM API takes one, a multipart
// form. It may be compressed. An empty body has no fields.
//
// It returns an error if the body is unreadable, or if an API could read a wanted
// field otherwise than plangate does. The error is a clause that may be shown to
// the client, such as `the body has "model" twice`. It quotes no value.
func ReadRequest(body []byte, options RequestOptions) (Request, error) {
	method := options.Method
	if len(body) > 0 && onlyReads(method) {
		// A lax server would act on the body.
		method = http.MethodPost
	}
	r := requestReader{options: options, path: parsePath(options.Target)}
	r.endpoint = findEndpoint(method, r.path, options.Upgrade)
	if options.LLM && r.path.isAmbiguous {
		return Request{}, errors.New("the path can be read in more than one way")
	}
	err := r.readBody(body)
	if err != nil {
		return Request{}, err
	}
	return r.request()
}

func (r *requestReader) request() (Request, error) {
	options := &r.options
	fields, err := plainFields(r.found, options.Paths)
	if err != nil {
		return Request{}, err
	}
	raw, err := rawFields(r.body, r.found, options.RawPaths)
	if err != nil {
		return Request{}, err
	}
	request := Request{Fields: fields, Raw: raw}
	wantsRawModel := slices.Contains(options.RawPaths, modelPath)
	if !options.LLM && !wantsRawModel && !slices.Contains(options.Paths, modelPath) {
		return request, nil
	}
	model, err := readModel(r.found, r.path, options.Target)
	if err != nil {
		return Request{}, err
	}
	if model != "" {
		request.Fields[modelPath] = model
	}
	if model != r.found[modelPath].text && wantsRawModel {
		quoted, _ := jsontext.AppendQuote(nil, model) // A model's name is valid UTF-8.
		request.Raw[modelPath] = string(quoted)
	}
	request.Call, err = r.readCall(model)
	return request, err
}

// wantedFields returns nil if nothing is wanted of the body.
func (r *requestReader) wantedFields() *field {
	paths := slices.Concat(r.options.Paths, r.options.RawPaths)
	mayBeMetered := r.options.LLM && (r.endpoint.work == Metered || r.endpoint.unlessField != "")
	if !mayBeMetered {
		if r.options.LLM && len(paths) == 0 {
			return nil
		}
		return fieldTree(paths)
	}
	paths = append(paths, r.endpoint.wantedPaths()...)
	if slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(callPaths, path) }) {
		return fieldTree(append(paths, callPaths...))
	}
	return callFields
}

func (r *requestReader) readBody(body []byte) error {
	fields := r.wantedFields()
	if len(body) == 0 || fields == nil {
		return nil
	}
	body, err := decompress(body, r.options.ContentEncoding, cmp.Or(r.options.MaxBody, defaultMaxBody))
	if err != nil {
		return err
	}
	mediaType, parameters, err := parseContentType(r.options.ContentType)
	if err != nil {
		return err
	}
	takesForm := r.options.LLM && (r.endpoint.takesForm || r.endpoint.work != Metered)
	switch {
	case mediaType == "multipart/form-data" && takesForm:
		body, r.files, err = formAsJSON(body, parameters["boundary"])
	case strings.HasPrefix(mediaType, "multipart/"):
		err = errors.New("the body must be JSON, not multipart")
	case mediaType == "application/x-www-form-urlencoded":
		// curl sends JSON as a form unless told otherwise, and many APIs accept that.
		err = checkForm(body, fields)
	}
	if err != nil {
		return err
	}
	r.body = body
	r.found, err = findValues(body, fields)
	return err
}

func plainFields(found values, paths []string) (map[string]string, error) {
	fields := map[string]string{}
	for _, path := range paths {
		value, present := found[path]
		switch {
		case value.isContainer():
			return nil, fmt.Errorf("%q in the body must be a string, a number or a boolean", path)
		case present && !value.isNull():
			fields[path] = value.text
		}
	}
	return fields, nil
}

func rawFields(body []byte, found values, paths []string) (map[string]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	fields := map[string]string{}
	for _, path := range paths {
		value, present := found[path]
		if !present {
			continue
		}
		raw := jsontext.Value(body[value.start:value.end])
		// Any field inside may be read, so none may be repeated.
		if !raw.IsValid(jsontext.AllowInvalidUTF8(true)) {
			return nil, fmt.Errorf("the body has a field twice inside %q", path)
		}
		fields[path] = string(raw)
	}
	return fields, nil
}

// parseContentType refuses the headers under which an API would see other text in the same bytes.
func parseContentType(header string) (mediaType string, parameters map[string]string, err error) {
	if strings.TrimSpace(header) == "" {
		return "", nil, nil
	}
	mediaType, parameters, err = mime.ParseMediaType(header)
	if err != nil {
		return "", nil, errors.New("the content-type header is malformed or repeated")
	}
	switch strings.ToLower(parameters["charset"]) {
	case "", "utf-8", "utf8", "us-ascii", "iso-8859-1":
		return mediaType, parameters, nil
	}
	return "", nil, errors.New("the body must be in UTF-8")
}

// checkForm refuses JSON that has a wanted field when it is read as a form, as
// {"model":"small","x":"&model=large&"} has.
func checkForm(body []byte, fields *field) error {
	for pair := range bytes.FieldsFuncSeq(body, func(r rune) bool { return r == '&' || r == ';' }) {
		encoded, _, hasValue := bytes.Cut(pair, []byte("="))
		if !hasValue {
			continue
		}
		name, err := url.QueryUnescape(string(encoded))
		if err != nil {
			name = string(encoded)
		}
		// PHP and Rails drop spaces and brackets before a name, and nest by those after it.
		name = strings.TrimLeft(name, " []")
		end := strings.IndexAny(name, "[].")
		if end >= 0 {
			name = name[:end]
		}
		if fields.resembling([]byte(name)) != nil {
			return errors.New("the body must be JSON, sent with content-type: application/json")
		}
	}
	return nil
}

package meter

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// RequestOptions describe a request, and say what is wanted of its body.
type RequestOptions struct {
	// Method is the request's method, and Target its path and query, as sent.
	Method, Target string
	// Upgrade is the request's header of that name.
	Upgrade string
	// ContentType and ContentEncoding are the request's headers, with repeats joined by commas.
	ContentType, ContentEncoding string
	// Paths are the fields to read, such as "model" or "metadata.user".
	Paths []string
	// RawPaths are more fields to read, which may also be objects and lists.
	RawPaths []string
	// LLM also reads the request as a call to a language model.
	LLM bool
}

func (o *RequestOptions) fields() *field {
	paths := slices.Concat(o.Paths, o.RawPaths)
	switch {
	case !o.LLM:
		return fieldTree(paths)
	case slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(callPaths, path) }):
		return fieldTree(append(paths, callPaths...))
	}
	return callFields
}

// Request is what a request's body asks for.
type Request struct {
	// Fields has the value at each wanted path that has one, other than null. A
	// string is decoded, and a number has one spelling: 1.0 and 1e0 are "1". Where
	// the URL names the model, "model" is that.
	Fields map[string]string
	// Raw has the JSON at each of the RawPaths that the body has, and likewise the URL's model.
	Raw map[string]string
	// Call is set only with RequestOptions.LLM.
	Call
}

// ReadRequest reads a JSON body. An empty body has no fields.
//
// It returns an error if the body is unreadable, or if an API could read a wanted
// field otherwise than plangate does. The error is a clause that may be shown to
// the client, such as `the body has "model" twice`. It quotes no value.
func ReadRequest(body []byte, options RequestOptions) (Request, error) {
	found, err := readValues(body, options)
	if err != nil {
		return Request{}, err
	}
	var request Request
	request.Fields, err = plainFields(found, options.Paths)
	if err != nil {
		return Request{}, err
	}
	request.Raw, err = rawFields(body, found, options.RawPaths)
	if err != nil {
		return Request{}, err
	}
	wantsRawModel := slices.Contains(options.RawPaths, modelPath)
	if !options.LLM && !wantsRawModel && !slices.Contains(options.Paths, modelPath) {
		return request, nil
	}
	model, err := readModel(found, options.Target)
	if err != nil {
		return Request{}, err
	}
	if model != "" {
		request.Fields[modelPath] = model
	}
	if model != found[modelPath].text && wantsRawModel {
		quoted, _ := jsontext.AppendQuote(nil, model) // A model's name is valid UTF-8.
		request.Raw[modelPath] = string(quoted)
	}
	if options.LLM {
		request.Call, err = readCall(body, found, options.Target)
		request.Model = model
	}
	return request, err
}

func readValues(body []byte, options RequestOptions) (values, error) {
	if len(body) == 0 {
		return values{}, nil
	}
	fields := options.fields()
	err := checkFraming(body, options, fields)
	if err != nil {
		return nil, err
	}
	return findValues(body, fields)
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

// checkFraming refuses the headers under which an API would see other fields in the same bytes.
func checkFraming(body []byte, options RequestOptions, fields *field) error {
	encoding := strings.TrimSpace(options.ContentEncoding)
	if encoding != "" && !strings.EqualFold(encoding, "identity") {
		return errors.New("the body must not be compressed")
	}
	if strings.TrimSpace(options.ContentType) == "" {
		return nil
	}
	mediaType, parameters, err := mime.ParseMediaType(options.ContentType)
	if err != nil {
		return errors.New("the content-type header is malformed or repeated")
	}
	switch strings.ToLower(parameters["charset"]) {
	case "", "utf-8", "utf8", "us-ascii", "iso-8859-1":
	default:
		return errors.New("the body must be in UTF-8")
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		return errors.New("the body must be JSON, not multipart")
	}
	// curl sends JSON as a form unless told otherwise, and many APIs accept that.
	if mediaType == "application/x-www-form-urlencoded" {
		return checkForm(body, fields)
	}
	return nil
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

// Package echo is an API to put behind Envoy, in the demo and the tests.
package echo

import (
	"encoding/json"
	"net/http"
	"strings"
)

// Reply is what the API saw of a request.
type Reply struct {
	Method  string            `json:"method"`
	Target  string            `json:"target"`
	Headers map[string]string `json:"headers"`
}

// Serve answers with a Reply.
func Serve(w http.ResponseWriter, r *http.Request) {
	reply := Reply{Method: r.Method, Target: r.RequestURI, Headers: map[string]string{}}
	for name, values := range r.Header {
		reply.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(reply) // The client may have gone.
}

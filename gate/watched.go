package gate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
)

// maxWatchedBody is how much of a response's end is kept to read its usage, in bytes.
const maxWatchedBody = 32 << 20

// watchedResponse passes a response on at once, and keeps what settling needs.
type watchedResponse struct {
	http.ResponseWriter
	keepsBody    bool
	status, size int
	body         []byte
}

func (w *watchedResponse) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedResponse) Write(data []byte) (int, error) {
	if w.status, w.size = cmp.Or(w.status, http.StatusOK), w.size+len(data); w.keepsBody {
		w.body = append(w.body, data...)
		w.body = w.body[max(len(w.body)-maxWatchedBody, 0):]
	}
	return w.ResponseWriter.Write(data)
}

func (w *watchedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Flush and Hijack are for handlers that look for them without Unwrap.
func (w *watchedResponse) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

func (w *watchedResponse) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// complete reports whether a client that has left had the whole response.
func (w *watchedResponse) complete() bool {
	return w.Header().Get("Content-Length") == strconv.Itoa(w.size)
}

func (w *watchedResponse) response(sources []plans.Fact) Response {
	response := Response{Status: cmp.Or(w.status, http.StatusOK)}
	for _, source := range sources {
		var value string
		if name, isHeader := plans.ResponseHeader.Name(source); isHeader {
			value = w.Header().Get(name)
		} else if path, isJSON := plans.ResponseJSON.Name(source); isJSON {
			value = w.field(strings.Split(path, "."))
		}
		if value != "" {
			response.Amounts = append(response.Amounts, Attribute{source, value})
		}
	}
	return response
}

// field reads a JSON body, or the last server-sent event that has the field.
func (w *watchedResponse) field(path []string) (value string) {
	if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream") {
		return jsonField(w.body, path)
	}
	var event []byte
	for line := range bytes.Lines(w.body) {
		if data, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			event = append(event, data...)
		} else if len(bytes.TrimSpace(line)) == 0 {
			value, event = cmp.Or(jsonField(event, path), value), event[:0]
		}
	}
	return value
}

func jsonField(document []byte, path []string) string {
	for _, name := range path {
		var fields map[string]json.RawMessage
		if json.Unmarshal(document, &fields) != nil {
			return ""
		}
		document = fields[name]
	}
	var value keys.Text
	_ = json.Unmarshal(document, &value) // An absent field reads as "".
	return string(value)
}

package gate

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
)

// maxDocument is the largest JSON body or event whose usage is read, in bytes.
const maxDocument = 32 << 20

// watchedResponse passes a response on at once, and keeps what settling needs.
type watchedResponse struct {
	http.ResponseWriter
	decision     *Decision
	status, size int
	// amounts has the latest value of each source that was found.
	amounts map[plans.Fact]string

	isEvents bool
	// document is the body, or the data of the current event; line is the
	// unfinished line of an event stream.
	document, line []byte
	// overflowed says that a document was too large, which ends the reading.
	overflowed bool
}

// begin is called before the headers are sent. The gate's replace the handler's own.
func (w *watchedResponse) begin(status int) {
	if w.status != 0 {
		return
	}
	w.status = status
	for _, source := range w.decision.held.sources {
		if name, isHeader := plans.ResponseHeader.Name(source); isHeader {
			w.found(source, w.Header().Get(name))
		}
	}
	w.isEvents = w.decision.ReadsBody && strings.HasPrefix(strings.ToLower(w.Header().Get("Content-Type")), "text/event-stream")
	setHeaders(w, w.decision.Headers)
}

func (w *watchedResponse) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.begin(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedResponse) Write(data []byte) (int, error) {
	w.begin(http.StatusOK)
	if w.size += len(data); w.decision.ReadsBody {
		w.read(data)
	}
	return w.ResponseWriter.Write(data)
}

func (w *watchedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchedResponse) Flush() { _ = w.FlushError() }

func (w *watchedResponse) FlushError() error {
	w.begin(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *watchedResponse) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffer, err
}

// complete reports whether a client that has left had the whole response.
func (w *watchedResponse) complete() bool {
	return w.Header().Get("Content-Length") == strconv.Itoa(w.size)
}

func (w *watchedResponse) response(aborted bool) Response {
	if !w.isEvents {
		w.endDocument()
	}
	// What was read before an overflow may be too low.
	response := Response{Status: w.status, Aborted: aborted || w.overflowed}
	for source, value := range w.amounts {
		response.Amounts = append(response.Amounts, Attribute{source, value})
	}
	return response
}

// read holds one event of a stream at a time, however long that runs.
func (w *watchedResponse) read(data []byte) {
	for part := range bytes.Lines(data) {
		if w.overflowed = w.overflowed || len(w.document)+len(w.line)+len(part) > maxDocument; w.overflowed {
			w.document, w.line = nil, nil
			return
		}
		if !w.isEvents {
			w.document = append(w.document, part...)
		} else if w.line = append(w.line, part...); part[len(part)-1] == '\n' {
			w.endLine()
		}
	}
}

func (w *watchedResponse) endLine() {
	if data, isData := bytes.CutPrefix(w.line, []byte("data:")); isData {
		w.document = append(w.document, data...)
	} else if len(bytes.TrimSpace(w.line)) == 0 {
		w.endDocument()
	}
	w.line = w.line[:0]
}

func (w *watchedResponse) endDocument() {
	for _, source := range w.decision.held.sources {
		if path, isJSON := plans.ResponseJSON.Name(source); isJSON {
			w.found(source, jsonField(w.document, path))
		}
	}
	w.document = w.document[:0]
}

func (w *watchedResponse) found(source plans.Fact, value string) {
	if value == "" {
		return
	}
	if w.amounts == nil {
		w.amounts = map[plans.Fact]string{}
	}
	w.amounts[source] = value
}

func jsonField(document []byte, path string) string {
	for name := range strings.SplitSeq(path, ".") {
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

package admin

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/backup"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store"
)

const (
	jsonType = "application/json"
	yamlType = "application/yaml"
)

// Problem is the body of every error.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// WriteProblem answers with an error.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
	writeJSON(w, status, "application/problem+json", Problem{Title: http.StatusText(status), Status: status, Detail: detail})
}

// Done answers a change that has nothing to show.
type Done struct {
	OK      bool   `json:"ok"`
	Warning string `json:"warning,omitempty" doc:"Why the change may have missed its target."`
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

// writeResult answers with a handler's result, or with its error.
func writeResult[Out any](w http.ResponseWriter, out Out, err error) {
	if err != nil {
		writeError(w, err)
		return
	}
	if text, isYAML := any(&out).(*yamlText); isYAML {
		w.Header().Set("Content-Type", yamlType)
		_, _ = w.Write(*text) // The client may have gone.
		return
	}
	writeJSON(w, http.StatusOK, jsonType, out)
}

func writeError(w http.ResponseWriter, err error) {
	detail := err.Error()
	// A timeout is a net.Error too.
	isSilent := errors.As(err, new(net.Error)) || errors.Is(err, io.EOF)
	// An error of the books names them itself.
	if isSilent && !strings.Contains(detail, "the books: ") {
		detail = "the store does not answer, so try again when it is back; the cause: " + detail
	}
	WriteProblem(w, statusOf(err), detail)
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(invalid.Error)),
		errors.Is(err, store.ErrBadCursor), errors.Is(err, gate.ErrBadTicket), errors.Is(err, descriptors.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, access.ErrUnknown):
		return http.StatusUnauthorized
	case errors.As(err, new(forbidden)):
		return http.StatusForbidden
	case errors.Is(err, keys.ErrNotFound), errors.Is(err, gate.ErrNoPlan), errors.Is(err, operator.ErrNoAccount), errors.Is(err, access.ErrNotFound),
		errors.Is(err, descriptors.ErrNoCounter), errors.Is(err, books.ErrNoCall):
		return http.StatusNotFound
	case errors.Is(err, books.ErrNone), errors.Is(err, books.ErrNotLasting), errors.Is(err, books.ErrCursorAhead), errors.Is(err, operator.ErrNoHistory),
		errors.Is(err, backup.ErrNotEmpty), errors.Is(err, backup.ErrNotBegun), errors.Is(err, backup.ErrSnapshotLost), errors.Is(err, store.ErrCursorLost):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

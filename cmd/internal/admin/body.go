package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/plangate/plangate/internal/invalid"
)

// maxBody is the largest request, in bytes: room for a full import. The server
// bounds how many large ones arrive at once.
const maxBody = 4 << 20

// readBody reads JSON, in which an unknown field is a fault. No body is an empty object.
func readBody[In any](w http.ResponseWriter, r *http.Request, in *In) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return invalid.Errorf("the body: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(in)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return invalid.Errorf("%s cannot be this JSON %s; /v1/openapi.yaml has its type", cmp.Or(field, "the body"), wrong.Value)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return invalid.Errorf("the body: %w", err)
	}
	if decoder.More() {
		return invalid.Errorf("the body has more than one JSON value")
	}
	return nil
}

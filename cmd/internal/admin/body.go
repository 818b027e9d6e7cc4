package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/plangate/plangate/internal/invalid"
)

// maxBody is the largest request, in bytes: room for a full import. The server
// bounds how many large ones arrive at once.
const maxBody = 4 << 20

// With readOptions, jsonv2 reads as encoding/json does, but a long prompt in half the time.
var readOptions = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.ReportErrorsWithLegacySemantics(false),
	jsonv2.RejectUnknownMembers(true),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(func(text []byte, number *json.Number) error { return json.Unmarshal(text, number) })),
)

// readBody reads JSON, in which an unknown field is a fault. No body is an empty object.
func readBody[In any](w http.ResponseWriter, r *http.Request, in *In) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return invalid.Errorf("the body: %w", err)
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	err = jsonv2.Unmarshal(body, in, readOptions)
	if err != nil {
		return describeBadBody(err)
	}
	return nil
}

func describeBadBody(err error) error {
	wrong, isValidJSON := errors.AsType[*jsonv2.SemanticError](err)
	if !isValidJSON {
		return invalid.Errorf("the body is not valid JSON: %w", err)
	}
	field := strings.TrimPrefix(string(wrong.JSONPointer), "/")
	if errors.Is(err, jsonv2.ErrUnknownName) {
		return invalid.Errorf("the body has the unknown field %.100q", field)
	}
	return invalid.Errorf("%.100s cannot have this value; /v1/openapi.yaml has its type", cmp.Or(field, "the body"))
}

package ratelimit

import (
	"errors"
	"io"
	"net/http"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// maxJSON is the largest request body, in bytes.
const maxJSON = 1 << 20

// JSON returns the handler that takes a RateLimitRequest as JSON. It refuses the
// policy's domain, since it asks for no token.
func (f *Files) JSON(policyDomain string) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, err := readJSON(http.MaxBytesReader(w, r.Body, maxJSON))
		switch {
		case errors.As(err, new(*http.MaxBytesError)):
			http.Error(w, "the body is over 1 MiB", http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, "the body is not a RateLimitRequest in JSON: "+err.Error(), http.StatusBadRequest)
		case !f.takes(message, policyDomain):
			http.Error(w, "the policy's domain is served only over gRPC", http.StatusBadRequest)
		default:
			f.answerJSON(w, r, message)
		}
	}))
}

func readJSON(body io.Reader) (message []byte, err error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	var request rlsv3.RateLimitRequest
	if err := protojson.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	return proto.Marshal(&request)
}

func (f *Files) answerJSON(w http.ResponseWriter, r *http.Request, message []byte) {
	var response rlsv3.RateLimitResponse
	reply, err := f.handle(r.Context(), message)
	if err == nil {
		err = proto.Unmarshal(reply, &response)
	}
	if err == nil {
		reply, err = protojson.Marshal(&response)
	}
	switch failure := status.Convert(err); failure.Code() {
	case codes.OK:
		if w.Header().Set("Content-Type", "application/json"); response.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = w.Write(reply) // The client has gone.
	case codes.InvalidArgument:
		http.Error(w, failure.Message(), http.StatusBadRequest)
	default:
		http.Error(w, failure.Message(), http.StatusServiceUnavailable)
	}
}

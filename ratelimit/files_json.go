package ratelimit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// maxJSON is the largest request body, in bytes.
const maxJSON = 1 << 20

// JSON returns the handler that takes a RateLimitRequest as JSON. It asks for no
// token, so it makes no refund, and does not serve the policy's domain.
func (f *Files) JSON(policyDomain string) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, err := readJSON(http.MaxBytesReader(w, r.Body, maxJSON))
		switch {
		case errors.As(err, new(*http.MaxBytesError)):
			http.Error(w, "the body is over 1 MiB", http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, "the body is not a RateLimitRequest in JSON: "+err.Error(), http.StatusBadRequest)
		case request.GetDomain() == policyDomain && !f.limiter.Config().Has(policyDomain):
			http.Error(w, "the policy's domain is served only over gRPC", http.StatusBadRequest)
		case slices.ContainsFunc(request.GetDescriptors(), (*commonv3.RateLimitDescriptor).GetIsNegativeHits):
			const message = "isNegativeHits is served only over gRPC; to empty a counter, use plangate descriptors reset"
			http.Error(w, message, http.StatusForbidden)
		default:
			f.answerJSON(r.Context(), w, request)
		}
	}))
}

func readJSON(body io.Reader) (*rlsv3.RateLimitRequest, error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	request := new(rlsv3.RateLimitRequest)
	return request, protojson.Unmarshal(text, request)
}

func (f *Files) answerJSON(ctx context.Context, w http.ResponseWriter, request *rlsv3.RateLimitRequest) {
	response, err := f.handleDecoded(ctx, request)
	if err != nil {
		writeFailure(w, status.Convert(err))
		return
	}
	body, err := protojson.Marshal(response)
	if err != nil {
		writeFailure(w, status.Convert(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if response.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(body) // It fails only if the client has gone.
}

// handleDecoded is handle for the generated types.
func (f *Files) handleDecoded(ctx context.Context, request *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	message, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := f.handle(ctx, message)
	if err != nil {
		return nil, err
	}
	response := new(rlsv3.RateLimitResponse)
	return response, proto.Unmarshal(reply, response)
}

func writeFailure(w http.ResponseWriter, failure *status.Status) {
	code := http.StatusServiceUnavailable
	if failure.Code() == codes.InvalidArgument {
		code = http.StatusBadRequest
	}
	http.Error(w, failure.Message(), code)
}

package ratelimit

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// FilesOptions say what Files adds to a reply.
type FilesOptions struct {
	// ResponseHeaders, if any, name three headers for the client: the limit, what
	// remains, and the seconds until the reset.
	ResponseHeaders []string
	// RequestHeaders, if any, name the same three for the API.
	RequestHeaders []string
	// UnitHeaders tells the client the limit and what remains of it, for each unit of time.
	UnitHeaders bool
	// Metadata adds the request, and the metadata of the descriptors that passed,
	// as dynamic metadata.
	Metadata bool
}

// Files answers as envoyproxy/ratelimit does, by its descriptor files or their xDS form.
type Files struct {
	limiter *descriptors.Limiter
	options FilesOptions
	calls   sync.Pool
}

// NewFiles returns the door to a limiter, for Options.Files.
func NewFiles(limiter *descriptors.Limiter, options FilesOptions) *Files {
	return &Files{limiter: limiter, options: options, calls: sync.Pool{New: func() any { return new(filesCall) }}}
}

// takes reports whether a call is for the files. Every call is, except those for the policy's domain.
func (f *Files) takes(message []byte, policyDomain string) bool {
	var in wire.Reader
	domain := in.Get(message, requestDomain).Text()
	return domain != policyDomain || f.limiter.Config().Has(domain)
}

// handle fails with a gRPC error, so that Envoy's failure mode decides.
func (f *Files) handle(ctx context.Context, message []byte) (wire.Message, error) {
	began := time.Now()
	call := f.calls.Get().(*filesCall)
	reply, err := f.answer(ctx, call, message)
	if call.isSmall() {
		f.calls.Put(call)
	}
	f.limiter.Metrics().CountCall(time.Since(began))
	if err != nil {
		return nil, f.failure(ctx, err)
	}
	return reply, nil
}

func (f *Files) answer(ctx context.Context, call *filesCall, message []byte) (wire.Message, error) {
	err := call.decode(message)
	if err != nil {
		return nil, err
	}
	allowed, err := f.limiter.Decide(ctx, &call.request)
	if err != nil {
		return nil, err
	}
	all := call.request.Descriptors
	reply := encodeStatuses(allowed, all)
	if f.options.UnitHeaders {
		reply = addUnitHeaders(reply, all)
	}
	reply = addLimitHeaders(reply, responseHeaders, f.options.ResponseHeaders, all)
	reply = addLimitHeaders(reply, responseRequestHeaders, f.options.RequestHeaders, all)
	if f.options.Metadata {
		return addFilesMetadata(reply, &call.request)
	}
	return reply, nil
}

// failure counts an error, and returns it as gRPC's.
func (f *Files) failure(ctx context.Context, err error) error {
	metrics := f.limiter.Metrics()
	switch {
	case errors.Is(err, descriptors.ErrInvalid):
		metrics.CallErrors.Add(1)
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, door.ErrMalformed):
		metrics.CallErrors.Add(1)
		return err
	case errors.Is(err, descriptors.ErrNoConfig):
		metrics.CallErrors.Add(1)
		return status.Error(codes.Unavailable, err.Error())
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return status.FromContextError(err).Err()
	}
	metrics.StoreErrors.Add(1)
	return status.Error(codes.Unavailable, "the rate limiter cannot reach its store")
}

package door

import (
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"
)

// statusClientClosed is the status that proxies log for a client that left.
const statusClientClosed = 499

var httpStatusOf = map[codes.Code]int{
	codes.OK:                 http.StatusOK,
	codes.Canceled:           statusClientClosed,
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.OutOfRange:         http.StatusBadRequest,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
	codes.NotFound:           http.StatusNotFound,
	codes.AlreadyExists:      http.StatusConflict,
	codes.Aborted:            http.StatusConflict,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
	codes.Unimplemented:      http.StatusNotImplemented,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.Unauthenticated:    http.StatusUnauthorized,
}

// ChargedStatus is the status by which a response is charged. A failed gRPC call
// has the HTTP status 200, so its grpc-status counts, as the HTTP status of the
// same meaning. grpcStatus is "" for any other response.
func ChargedStatus(httpStatus int, grpcStatus string) int {
	code, err := strconv.ParseUint(grpcStatus, 10, 32)
	if httpStatus != http.StatusOK || err != nil {
		return httpStatus
	}
	if status, known := httpStatusOf[codes.Code(code)]; known {
		return status
	}
	return http.StatusInternalServerError
}

package overload

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plangate/plangate/cmd/internal/admin"
)

const (
	// smallBody is the most bytes of a body that is served without waiting for a turn.
	smallBody = 16 << 10
	// maxLargeBodies is how many requests with a larger body are served at once.
	// The handlers take bodies of up to 4 MiB.
	maxLargeBodies = 8
	// turnWithin bounds the wait for a turn.
	turnWithin = 10 * time.Second
)

// LimitLargeBodies makes requests with large bodies take turns, so that clients
// that never finish theirs hold little memory. Small ones never wait.
func LimitLargeBodies(next http.Handler) http.Handler {
	turns := semaphore.NewWeighted(maxLargeBodies)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength >= 0 && r.ContentLength <= smallBody {
			next.ServeHTTP(w, r)
			return
		}
		// A chunked body has no stated length, so its start tells whether it is small.
		start, err := io.ReadAll(io.LimitReader(r.Body, smallBody+1))
		if err != nil {
			admin.WriteProblem(w, http.StatusBadRequest, "the body did not arrive whole")
			return
		}
		if len(start) > smallBody {
			waiting, cancel := context.WithTimeout(r.Context(), turnWithin)
			defer cancel()
			err := turns.Acquire(waiting, 1)
			if err != nil {
				w.Header().Set("Connection", "close")
				admin.WriteProblem(w, http.StatusServiceUnavailable, "too many large requests are under way; try again")
				return
			}
			defer turns.Release(1)
		}
		whole := *r
		whole.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
		next.ServeHTTP(w, &whole)
	})
}

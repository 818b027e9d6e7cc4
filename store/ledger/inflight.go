package ledger

import (
	"time"

	"github.com/plangate/plangate/store/internal/format"
)

// ReadInFlight reports whether a record of counters, or a balance, may have a reserve of a request that is still running.
func ReadInFlight(data []byte, now time.Time) (bool, error) {
	var r record
	err := r.decode(data, now.UnixMilli())
	return r.slotsInUse() > 0 || r.sum(format.IDReserved) > 0, err
}

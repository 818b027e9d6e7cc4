package plans

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// maxBanAfter bounds how many refusals of one caller must reach the store before a ban.
const maxBanAfter = 10_000

// writtenTerms is what the fields that plans and rules share come to.
type writtenTerms struct {
	terms       *store.Terms
	refusals    parsed.LimitRefusals
	banStatuses []int
}

func (l *loader) readTerms(f yamlread.Fields, limits limitReader) writtenTerms {
	terms := &store.Terms{
		Concurrent:       int(f.Get("concurrent").Int(1, store.MaxHolds, 0)),
		ShadowConcurrent: limits.shadow,
		Lease:            readDuration(f.Get("lease"), l.lease),
	}
	written := writtenTerms{terms: terms}
	terms.Limits, written.refusals = limits.read(f.Get("limits"))
	ban, statuses := readBan(f.Get("ban"))
	backoff := readBackoff(f.Get("backoff"))
	// A shadow rule punishes nobody, but its fields are still checked.
	if !limits.shadow {
		terms.Ban = ban
		terms.MaxBackoff = backoff
		written.banStatuses = statuses
	}
	return written
}

// readBan also returns the statuses of plangate's own answers that are offences.
func readBan(v yamlread.Value) (store.Ban, []int) {
	if !v.Present() {
		return store.Ban{}, nil
	}
	f := v.Fields("after", "within", "for", "status")
	require(v, f, "a ban", "for")
	if f.Get("within").Present() {
		require(v, f, "a ban with within", "after")
	}
	ban := store.Ban{
		After:  f.Get("after").Int(1, maxBanAfter, 1),
		Within: readDuration(f.Get("within"), time.Second),
		For:    readEach(f.Get("for"), timetext.ParseDuration),
	}
	if ban.After > 1 {
		require(v, f, "a ban after several offences", "within")
	}
	if len(ban.For) > store.MaxBanLengths {
		f.Get("for").Errorf("a ban has at most %d lengths", store.MaxBanLengths)
	}
	return ban, sortedSet(readEach(f.Get("status"), parseBanStatus))
}

func parseBanStatus(text string) (int, error) {
	status, _ := strconv.Atoi(text)
	if status != http.StatusUnauthorized && status != http.StatusTooManyRequests {
		return 0, errors.New("a ban counts plangate's own 401 and 429; for the API's statuses, use charge: {status: …}")
	}
	return status, nil
}

// readBackoff returns the longest wait, or 0 for an absent value.
func readBackoff(v yamlread.Value) time.Duration {
	f := v.Fields("max")
	require(v, f, "backoff", "max")
	return readDuration(f.Get("max"), 0)
}

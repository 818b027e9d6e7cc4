package ledger

import (
	"strings"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Summary is what a record says without its terms.
type Summary struct {
	// Used is the sum of the limits' counters as they were last written.
	Used int64
	// BannedUntil is zero if the owner is not banned.
	BannedUntil time.Time
	// ByOperator says that an operator gave the ban that ends last.
	ByOperator bool
	// BannedSince is when that ban began. It is zero for a ban by a release that did not keep it.
	BannedSince time.Time
	// The next three describe an earned ban that is in force. BanLimit is the Name of
	// the limit that refused the last offence, and BanOffences is how many offences
	// it took. BanNumber counts the bans in a row, up to the number of their lengths.
	BanLimit    string
	BanOffences int64
	BanNumber   int
	// HasOperatorBan says that an operator's ban is in force, even if an earned one lasts longer.
	HasOperatorBan bool
	// HasHolds says that requests are in flight, or can still be settled.
	HasHolds bool
	// Label is that of the latest charge which had one.
	Label string
	// Expires is when nothing is left of the record. It is zero if nothing is now.
	Expires time.Time
}

// Summarize reads a record.
func Summarize(data []byte, now time.Time) (Summary, error) {
	b := newBook(nil, now)
	defer b.release()
	r := b.decode(store.Key{}, data)
	if r.unreadable {
		return Summary{}, ErrUnreadable
	}
	s := Summary{Label: r.label(), HasHolds: r.hasHolds()}
	for _, e := range r.entries {
		if e.isLimit() {
			s.Used += e.used
		}
	}
	s.readEarnedBan(r, b.now)
	s.readOperatorBan(r)
	if r.expiry() > b.now {
		s.Expires = time.UnixMilli(r.expiry())
	}
	return s, nil
}

func (s *Summary) readEarnedBan(r *record, now int64) {
	ban := r.find(format.IDBan)
	if ban == nil || ban.mark <= now {
		return
	}
	s.BannedUntil = time.UnixMilli(ban.mark)
	s.BanNumber = int(ban.used)
	cause := r.find(format.IDBanCause)
	if cause != nil && cause.expires == ban.mark {
		s.BannedSince = time.UnixMilli(cause.mark)
		s.BanLimit = strings.TrimRight(string(cause.tail), "\x00") // Format 2 put zeros after it.
		s.BanOffences = cause.used
	}
}

func (s *Summary) readOperatorBan(r *record) {
	ban := r.find(format.IDOperatorBan)
	s.HasOperatorBan = ban != nil
	if ban == nil || time.UnixMilli(ban.expires).Before(s.BannedUntil) {
		return
	}
	s.ByOperator = true
	s.BannedUntil = time.UnixMilli(ban.expires)
	s.BannedSince = time.Time{}
	if ban.mark > 0 {
		s.BannedSince = time.UnixMilli(ban.mark)
	}
}

// BanEnds returns when a record's earned ban and its operator's ban end, in Unix
// milliseconds, or 0 for one that it lacks. It reads only the entries' heads, so
// a store can afford it on every Put.
func BanEnds(data []byte) (earned, given int64) {
	data = data[min(1, len(data)):]
	for len(data) >= format.EntrySize {
		switch format.Int(data[:4]) {
		case format.IDHoldList:
			return earned, given
		case format.IDBan:
			earned = format.Int(data[17:23])
		case format.IDOperatorBan:
			given = format.Int(data[4:10])
		}
		size := format.EntrySize + int(format.Int(data[23:25]))
		data = data[min(size, len(data)):]
	}
	return earned, given
}

// BannedUntil returns when the later of a record's BanEnds is.
func BannedUntil(data []byte) int64 {
	earned, given := BanEnds(data)
	return max(earned, given)
}

func (r *record) label() string {
	e := r.find(format.IDLabel)
	if e == nil {
		return ""
	}
	return string(e.tail)
}

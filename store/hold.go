package store

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/plangate/plangate/internal/timetext"
)

// Lease says for how long an admitted charge stays in flight, unless it is settled.
// While its lease runs, it takes a concurrency slot. When the lease has lapsed, it
// can still be settled for SettleWithin.
type Lease uint8

// The kinds of lease. Only an Editor may be asked for the last two.
const (
	// NoLease is for a charge that is final, and takes no slot.
	NoLease Lease = iota
	// LongLease lasts for Terms.Lease. If it lapses, the reserve stays charged.
	LongLease
	// ShortLease lasts for FollowedLease, and again from each Renewal. If it lapses,
	// the reserve stays charged.
	ShortLease
	// RefundingLease is a ShortLease whose reserve is given back if it lapses.
	RefundingLease
)

// Hold is what a request in flight has in one record: all that renewing or settling
// it takes, whatever the policy says by then. Its JSON is part of the gate's ticket.
type Hold struct {
	// Record and Class are those of the charge's Record.
	Record string `json:"record"`
	Class  Class  `json:"class,omitempty"`
	// Reserve is what was charged to each of the Limits, and what settling replaces.
	Reserve int64   `json:"reserve,omitempty"`
	Limits  []Limit `json:"limits,omitempty"`
	Credit  Key     `json:"credit,omitzero"`
	Notify  *Notify `json:"notify,omitempty"`
}

// Hold returns the hold that a charge left when it was admitted. It leaves out each
// limit whose usage has a Wait: that is a shadow limit, which was not charged.
func (c *Charge) Hold(usage []Usage) Hold {
	h := Hold{Record: c.Record.Name, Class: c.Record.Class, Reserve: c.Reserve, Credit: c.Credit, Notify: c.Notify}
	for i, limit := range c.Terms.Limits {
		if i >= len(usage) || usage[i].Wait == 0 {
			h.Limits = append(h.Limits, limit)
		}
	}
	return h
}

// charge names the hold's records to a store.
func (h *Hold) charge() Charge {
	record := Key{Name: h.Record, Class: h.Class}
	return Charge{Record: record, Terms: &Terms{Limits: h.Limits}, Credit: h.Credit, Notify: h.Notify}
}

// Again returns a charge that takes the hold in another store. It always has room.
func (h *Hold) Again() Charge {
	charge := h.charge()
	charge.Cost = h.Reserve
	charge.Reserve = h.Reserve
	charge.Lease = LongLease
	return charge
}

// Validate checks what a store takes on trust, for a hold that was read from text.
func (h *Hold) Validate() error {
	switch {
	case h.Record == "", max(h.Class, h.Credit.Class) > Pinned:
		return errors.New("a hold names no valid record")
	case h.Reserve < 0, h.Reserve > MaxCount+1:
		return errors.New("a hold's reserve is out of range")
	case len(h.Limits) > MaxLimits, h.Notify != nil && len(h.Notify.At) > MaxShares:
		return errors.New("a hold has too many limits or shares")
	}
	for i := range h.Limits {
		err := h.Limits[i].Validate()
		if err != nil {
			return err
		}
	}
	return nil
}

// limitFields has the fields of a Limit, without the methods.
type limitFields Limit

// limitJSON adds the fields that have another form in JSON.
type limitJSON struct {
	*limitFields
	Seconds int32  `json:"seconds"`
	Zone    string `json:"zone,omitempty"`
}

// MarshalJSON writes the period in seconds, and the zone by its name.
func (l Limit) MarshalJSON() ([]byte, error) {
	written := limitJSON{limitFields: (*limitFields)(&l), Seconds: int32(l.Period / time.Second)}
	if l.Zone != nil {
		written.Zone = l.Zone.String()
	}
	return json.Marshal(written)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (l *Limit) UnmarshalJSON(data []byte) error {
	read := limitJSON{limitFields: (*limitFields)(l)}
	err := json.Unmarshal(data, &read)
	if err != nil {
		return err
	}
	l.Period = time.Duration(read.Seconds) * time.Second
	if read.Zone != "" {
		l.Zone, err = timetext.LoadZone(read.Zone)
	}
	return err
}

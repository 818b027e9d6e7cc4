package store

import "strings"

// MaxCharges is the most charges in one Txn.
const MaxCharges = 1000

// Op says what Store.Decide does with the charges of a Txn.
type Op uint8

// The operations. The types Peek and Offences send the last two.
const (
	// OpCharge makes all of the charges, or none.
	OpCharge Op = iota
	// OpPeek only gives the outcome.
	OpPeek
	// OpOffend counts an offence of each charge's Offender.
	OpOffend
)

// Txn is everything that one request asks of a store.
type Txn struct {
	Op Op
	// Charges each name a different Record. Two may share one if neither holds,
	// neither has an Offender, and they have no limit ID in common.
	Charges []Charge
	// Ticket names the holds of this request. It must be random.
	Ticket uint64
	// Item is put into its queue if the charges are made. Only OpCharge may have one, and only a Board reads it.
	Item *QueuedItem
}

// Charge is what a request owes under one plan or rule.
type Charge struct {
	// Record has the counters and holds.
	Record Key
	Terms  *Terms
	// Cost is added to each limit.
	Cost int64
	// Need is the room that each limit must have; 0 always fits. It is above Cost
	// where a request reserves nothing, yet must not pass a spent limit, and below
	// it where part of a reserve is a guess. All of Cost is charged, even past a limit.
	Need int64

	// Lease, if it has one, keeps the request in flight until it is settled.
	Lease Lease
	// Reserve is the part of Cost that settling replaces: all of it, or 0 where the
	// request is held only for its slot.
	Reserve int64

	// Offender is the record with the caller's bans and backoff under these
	// terms, and any ban by an operator. It may equal Record, or be zero.
	Offender Key
	// Own says that only the offender spends Record, which makes it an offence to
	// ask more of a spent limit.
	Own bool
	// Alternative charges refuse only when none of them has room. Those that
	// have none are not made.
	Alternative bool
	// Group, if not 0, joins alternatives into one: they have room only if all
	// of them have, and are made together or not at all.
	Group uint16

	// Credit is the balance that a limit with a Beyond draws on. It has the same owner
	// as Record. Without it the balance is 0. Charges that share one must fit it together.
	Credit Key
	// Funding lets one account pay for a request that several are charged for.
	Funding Funding
	// Notify, if set, records Events about Record.
	Notify *Notify
	// Label is kept with Record for listings, such as the values that its name
	// has only as a digest. It is cut to MaxLabel bytes.
	Label string
}

// Funding says whether a charge draws on its Credit.
type Funding uint8

// The kinds of funding. Their numbers are part of the stored format.
const (
	// OwnCredit draws on it.
	OwnCredit Funding = iota
	// CountOnly does not, so a limit with BeyondCredit admits only what fits its count.
	CountOnly
	// PaidElsewhere does not either, and a limit with BeyondCredit neither counts nor refuses the charge.
	PaidElsewhere
)

// MaxLabel is the most bytes kept of a label.
const MaxLabel = 200

// Holds reports whether an admitted charge stays in flight until it is settled.
func (c *Charge) Holds() bool { return c.Lease != NoLease }

// NeedsCredit reports whether the charge names a balance, without which it is refused once its count is used.
func (c Charge) NeedsCredit() bool { return c.Credit.Name != "" && c.Terms.Beyond() == BeyondCredit }

// Keys lists the records that the charge names. Those that it lacks are zero.
func (c *Charge) Keys() [3]Key { return [3]Key{c.Record, c.Offender, c.Credit} }

// Key names a record.
type Key struct {
	// Name is a namespace, the record's owner between "{" and "}", and any suffix.
	// The owner is the name's hash tag in Redis.
	Name string `json:"name"`
	// Class is the same in every use of a name.
	Class Class `json:"class,omitempty"`
}

// AccountOwner starts the owner of every record that belongs to an account.
const AccountOwner = "a:"

// Owner returns the part of a record's name between "{" and "}", or the whole
// name if that part is missing or empty.
func Owner(name string) string {
	_, rest, _ := strings.Cut(name, "{")
	owner, _, closed := strings.Cut(rest, "}")
	if !closed || owner == "" {
		return name
	}
	return owner
}

// everyoneOwner starts the owner of a record that all callers share.
const everyoneOwner = "all:"

// KeyOf gives a record the class that its name alone shows: Pinned if it is an
// account's or everyone's, and otherwise ByAnyone.
func KeyOf(name string) Key {
	owner := Owner(name)
	if strings.HasPrefix(owner, AccountOwner) || strings.HasPrefix(owner, everyoneOwner) {
		return Key{Name: name, Class: Pinned}
	}
	return Key{Name: name, Class: ByAnyone}
}

// Namespace returns the part of a record's name before ":{", or "" if it has none.
func Namespace(name string) string {
	namespace, _, found := strings.Cut(name, ":{")
	if !found {
		return ""
	}
	return namespace
}

// Class says who can make more records like one. A store that runs out of room
// keeps the classes apart, so that a flood of one costs the others nothing.
type Class uint8

// MaxAccountValues bounds what one account's records of the class ByAccount take of a store.
const MaxAccountValues = 40_000

// The classes.
const (
	// ByAnyone is a record of an address, or of a value that a client picks.
	ByAnyone Class = iota
	// ByAccount is an account's record of a value that it picks. An account keeps
	// about MaxAccountValues of them, and the least recently used start afresh.
	ByAccount
	// Pinned is a record of which the accounts and rules bound the number.
	Pinned
)

package descriptors

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/store"
)

// MaxDescriptors is the most descriptors in one request.
const MaxDescriptors = store.MaxCharges

// Request is one call, and after Decide its answer. It may be used again once
// its Descriptors are replaced.
type Request struct {
	Domain      string
	Descriptors []Descriptor
	// Hits is what each descriptor charges unless it has its own; 0 means 1.
	Hits uint32

	// refusedBy is the descriptor that an event blames for a refusal, or nil.
	refusedBy *Descriptor

	// These keep their memory from one call to the next.
	namer    namer
	counters []counter
	replaced []string
}

// Descriptor is one thing to count.
type Descriptor struct {
	Entries []Entry
	// Hits replaces the request's if HasHits, and then 0 asks without charging.
	Hits    uint64
	HasHits bool
	// Refund gives the hits back.
	Refund bool
	// Override replaces the config's limit, unless it is the zero value.
	Override Override

	Status Status

	// rule is the one that matched, or nil.
	rule *rule
	// countedUnder is the rule whose counters are used. It is nil for an override
	// that has a counter of its own.
	countedUnder *rule
	// limits is nil if none applies.
	limits *limits
	// counter is an index into the request's counters.
	counter int
	// group is the number of the descriptor's quota group, or 0 if it is no quota.
	group int
	// cost is what the descriptor charges, and earlierCost what the descriptors
	// before it charge the same counter.
	cost, earlierCost int64
	// shadowed says that a shadow limit had no room.
	shadowed bool
}

// Override is a limit that comes with a descriptor: Count in each Multiplier
// times Unit. Its windows are counted from 1970.
type Override struct {
	Count uint32
	// Unit is one of Units.
	Unit       time.Duration
	Multiplier uint32
}

// Period is the length of the override's window, or 0 if there is no override.
func (o Override) Period() time.Duration { return o.Unit * time.Duration(o.Multiplier) }

// Status is the answer for one descriptor.
type Status struct {
	// Over says that the descriptor had no room, and is no shadow.
	Over      bool
	Unlimited bool
	// Quota says that the descriptor has a limit in quota_mode.
	Quota bool
	// GroupOver says that some descriptor of this one's quota group is Over.
	GroupOver bool
	// Limit is the descriptor's tightest, or nil if none applies.
	Limit *store.Limit
	// Remaining is 0 where the descriptor had no room.
	Remaining int64
	// Reset is the time until an aligned or calendar window ends. In other windows
	// it is the time until the hits fit or, if they did, until more remains.
	Reset time.Duration
	// Metadata is that of the rule. It must not be changed.
	Metadata *structpb.Struct
}

// hits is what the descriptor charges or refunds.
func (d *Descriptor) hits(r *Request) int64 {
	if d.HasHits {
		return int64(min(d.Hits, store.MaxCount))
	}
	return int64(max(r.Hits, 1))
}

func (r *Request) validate() error {
	if r.Domain == "" {
		return fmt.Errorf("%w: the domain is empty", ErrInvalid)
	}
	if len(r.Descriptors) == 0 || len(r.Descriptors) > MaxDescriptors {
		return fmt.Errorf("%w: it must have from 1 to %d descriptors", ErrInvalid, MaxDescriptors)
	}
	for i := range r.Descriptors {
		o := r.Descriptors[i].Override
		switch {
		case o == Override{}:
		case o.Unit <= 0:
			return fmt.Errorf("%w: a limit override has no known unit", ErrInvalid)
		case o.Multiplier == 0 || int64(o.Multiplier) > int64(store.MaxPeriod/o.Unit):
			return fmt.Errorf("%w: a limit override's unit_multiplier must give from 1 second to 5 years", ErrInvalid)
		}
	}
	return nil
}

package descriptors

import (
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/store"
)

// Request is one call, and after Decide its answer. It may be used again once
// its Descriptors are replaced.
type Request struct {
	Domain      string
	Descriptors []Descriptor
	// Hits is what each descriptor charges unless it has its own; 0 means 1.
	Hits uint32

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
	// Override replaces the files' limit, unless its Period is 0.
	Override Override

	Status Status

	// rule is the one that matched, and owner the one whose counters are used.
	rule, owner *rule
	limits      *limits
	// counter is an index into the request's, and earlier what the descriptors
	// before this one charge it.
	counter       int
	cost, earlier int64
}

// Override is a limit that comes with a descriptor. Its window is aligned.
type Override struct {
	Count  uint32
	Period time.Duration
}

// Status is the answer for one descriptor.
type Status struct {
	// Over says that the descriptor had no room, and is no shadow.
	Over      bool
	Unlimited bool
	Quota     bool
	// Limit is the descriptor's tightest, or nil if none applies.
	Limit *store.Limit
	// Remaining is 0 where the descriptor had no room.
	Remaining int64
	// Reset is the time until an aligned or calendar window ends. For the others
	// it is until the hits fit, or if they did, until more remains.
	Reset time.Duration
	// Metadata is that of the rule. It must not be changed.
	Metadata *structpb.Struct
}

package redisstore

import (
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// operation is what a call asks of the script.
type operation byte

const (
	opDecide = operation(store.OpCharge)
	opPeek   = operation(store.OpPeek)
	opOffend = operation(store.OpOffend)
	// opVeto is a decision that another shard has already turned down. It charges
	// nothing, but counts its own offences.
	opVeto operation = iota
	opSettle
	opRenew
	opRefund
	opAmend
	// opPut only puts the call's items.
	opPut
)

// hasOutcome reports whether the operation is answered with a store.Outcome.
func (op operation) hasOutcome() bool { return op <= opVeto }

// call is one operation on its way to Redis and back.
type call struct {
	operation operation
	// txn is the argument of all operations up to opRefund, which also has chargedAt.
	txn       store.Txn
	chargedAt time.Time
	// change is the argument of opAmend.
	change *recordChange
	// items go into a queue: with opPut, or if a decision is admitted.
	queue *queue
	items []store.Item

	// moreKeys are those that the script has asked for, after finding that it needs them.
	moreKeys []string
	// wasLate says that Redis found the call past its deadline while it was still
	// awaited. So our guess of that clock is off, and the call goes again with none.
	wasLate bool

	queued time.Time
	done   sync.WaitGroup

	outcome store.Outcome
	// found says that a settlement or a renewal found a hold.
	found bool
	// wasQuick says that the quick path made the charges. summedCharges counts those
	// that it added to their record together with other calls'.
	wasQuick      bool
	summedCharges int
	err           error
}

// recordChange is an operation on one record.
type recordChange struct {
	key       store.Key
	amendment store.Amendment
}

// isByOperator is false for a repair alone.
func (c *recordChange) isByOperator() bool {
	return c.amendment.Reset || c.amendment.Pardon || c.amendment.BanFor > 0
}

// name is that of the call's first key.
func (c *call) name() string {
	switch c.operation {
	case opAmend:
		return c.change.key.Name
	case opPut:
		return c.queue.due
	}
	return c.txn.Charges[0].Record.Name
}

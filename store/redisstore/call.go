package redisstore

import (
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// operation is what a call asks of the script.
type operation byte

const (
	opDecide operation = iota
	opPeek
	opSettle
	opRenew
	opRefund
	opAmend
	opAddCredit
)

// call is one operation on its way to Redis and back.
type call struct {
	operation operation
	// txn is the argument of all operations up to opRefund, which also has chargedAt.
	txn       store.Txn
	chargedAt time.Time
	// change is the argument of opAmend and opAddCredit.
	change *recordChange

	queued time.Time
	done   sync.WaitGroup

	outcome store.Outcome
	// found says that a settlement or a renewal found a hold, or that a deposit was new.
	found   bool
	balance store.Balance
	// quickCharges counts the charges that the quick path made, and summedCharges
	// those of them that it added to their record together with other calls'.
	quickCharges, summedCharges int
	err                         error
}

// recordChange is an operation on one record.
type recordChange struct {
	key       store.Key
	amendment store.Amendment
	deposit   store.Deposit
}

// name is that of the call's first record.
func (c *call) name() string {
	if c.change != nil {
		return c.change.key.Name
	}
	return c.txn.Charges[0].Record.Name
}

package redisstore

import (
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// call is a transaction on its way to Redis and back.
type call struct {
	kind   byte
	txn    store.Txn
	queued time.Time
	done   sync.WaitGroup

	outcome store.Outcome
	settled bool
	err     error
}

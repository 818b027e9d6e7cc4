package inline

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans"
)

const (
	// uncountedBody is the most bytes of a body that takes no room. By default Envoy
	// holds as much for any connection, and so large uploads never shut out small ones.
	uncountedBody = 1 << 20
	// callersToFill is how many callers it takes to use all the room.
	callersToFill = 4
	// roomWait lets a burst of bodies take turns. It is well within Envoy's timeout.
	roomWait = 500 * time.Millisecond
)

// room is the memory that Envoy needs for one body. The zero value is none.
type room struct {
	// caller is an account, or else a network.
	caller string
	size   int64
	// bound is the most bytes for all callers together.
	bound int64
}

// roomFor takes a body of unknown length for the largest that there can be.
func roomFor(request *Request, caller gate.Caller, policy *plans.Policy) room {
	size := cmp.Or(request.StatedLength(), int64(policy.MaxBody))
	if size <= uncountedBody {
		return room{}
	}
	r := room{caller: "account " + caller.Account, size: size}
	r.bound = cmp.Or(request.Declared.Number(door.BuffersPrefix), door.DefaultBuffers)
	if caller.Account == "" && caller.Address.IsValid() {
		r.caller = clientaddr.Network(caller.Address, policy.Identity.IPv6Prefix)
	}
	return r
}

// buffers bounds the bodies that a door has asked Envoy for, and has not yet been shown.
type buffers struct {
	mu sync.Mutex
	// These count bytes.
	total    int64
	byCaller map[string]int64
	// freed is closed when room is released. It is nil while nobody waits.
	freed chan struct{}
}

// reserve waits a moment if it must. What it returns must be released.
func (b *buffers) reserve(ctx context.Context, wanted room) (reserved room, found bool) {
	if wanted.size == 0 {
		return wanted, true
	}
	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	for {
		freed := b.take(wanted)
		if freed == nil {
			return wanted, true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return room{}, false
		}
	}
}

// take returns nil if it took the room, or else a channel that says when to try again.
func (b *buffers) take(wanted room) (freed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// One body always fits, however large max_body is.
	fits := func(used, bound int64) bool { return used == 0 || used+wanted.size <= bound }
	if !fits(b.total, wanted.bound) || !fits(b.byCaller[wanted.caller], wanted.bound/callersToFill) {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		return b.freed
	}
	if b.byCaller == nil {
		b.byCaller = map[string]int64{}
	}
	b.total += wanted.size
	b.byCaller[wanted.caller] += wanted.size
	return nil
}

func (b *buffers) release(reserved room) {
	if reserved.size == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= reserved.size
	b.byCaller[reserved.caller] -= reserved.size
	if b.byCaller[reserved.caller] == 0 {
		delete(b.byCaller, reserved.caller)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

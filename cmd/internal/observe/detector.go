package observe

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

const (
	// A bucket is shared once it shows this many forwarded addresses, or user
	// agents, within evidenceSpan. One machine may well run a few programs.
	manyAddresses, manyAgents = 5, 10
	evidenceSpan              = time.Minute
	// findingSpan is how long a finding outlasts its evidence, and how often it is logged again.
	findingSpan = 5 * time.Minute

	maxSuspects, maxFindings = 1024, 32
	// Past inspectedInFull requests in a second, one in sampledOneIn is inspected.
	inspectedInFull, sampledOneIn = 1000, 32
)

var agentSeed = maphash.MakeSeed()

// detector notices an internal address that stands for many clients. The zero
// value is ready for use.
type detector struct {
	// offered counts the requests of the second under way.
	offered atomic.Int64

	mu       sync.Mutex
	suspects map[netip.Addr]*evidence
	findings map[netip.Addr]*finding
	// trust is the identity under which those were gathered, and since is when the suspects began.
	trust *parsed.Identity
	since time.Time
}

// evidence is what varied behind one address. Its lists have no repeats, and stop growing once they are enough.
type evidence struct {
	hops      int
	forwarded [maxDepth][]netip.Addr
	agents    []uint64
}

// finding is a shared bucket, with when its evidence was last seen and last logged.
type finding struct {
	SharedBucket
	seen, logged time.Time
}

// sample may add an anonymous request from an internal address to the evidence.
func (d *detector) sample(r *gate.Request, address netip.Addr, policy *plans.Policy) {
	offered := d.offered.Add(1)
	if offered > inspectedInFull && rand.Uint32N(sampledOneIn) != 0 {
		return
	}
	if policy.NeverLimit.HasAddress(address) {
		return
	}
	c, ok := readChain(r, address, &policy.Identity)
	agent, hasAgent := r.Header("user-agent")
	if !ok || !hasAgent && !c.beyond[0].IsValid() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.suspectLocked(address)
	e.hops = c.hops
	for depth, entry := range c.beyond {
		if entry.IsValid() {
			e.forwarded[depth] = addDistinct(e.forwarded[depth], entry, manyAddresses)
		}
	}
	if hasAgent {
		e.agents = addDistinct(e.agents, maphash.String(agentSeed, agent), manyAgents)
	}
}

// addDistinct adds an item that is new, until there are enough.
func addDistinct[T comparable](seen []T, item T, enough int) []T {
	if len(seen) == enough || slices.Contains(seen, item) {
		return seen
	}
	return append(seen, item)
}

// suspectLocked makes room by dropping any one suspect; a busy one soon returns.
func (d *detector) suspectLocked(address netip.Addr) *evidence {
	e := d.suspects[address]
	if e != nil {
		return e
	}
	if d.suspects == nil {
		d.suspects = map[netip.Addr]*evidence{}
	}
	if len(d.suspects) == maxSuspects {
		for other := range d.suspects {
			delete(d.suspects, other)
			break
		}
	}
	d.suspects[address] = new(evidence)
	return d.suspects[address]
}

// review weighs the evidence once a second, and returns the findings to log.
func (d *detector) review(now time.Time, id *parsed.Identity) (toLog []SharedBucket) {
	d.offered.Store(0)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.trust == nil {
		d.findings = map[netip.Addr]*finding{}
		d.since = now
	} else if d.trust.TrustedHops != id.TrustedHops || !slices.Equal(d.trust.TrustedProxies, id.TrustedProxies) {
		clear(d.suspects)
		clear(d.findings)
	}
	d.trust = id
	maps.DeleteFunc(d.findings, func(_ netip.Addr, f *finding) bool { return now.Sub(f.seen) >= findingSpan })
	for address, e := range d.suspects {
		bucket, shared := e.weigh(address, id)
		if !shared {
			continue
		}
		delete(d.suspects, address)
		isNew := d.recordLocked(address, bucket, now)
		if isNew {
			toLog = append(toLog, bucket)
		}
	}
	if now.Sub(d.since) >= evidenceSpan {
		clear(d.suspects)
		d.since = now
	}
	return toLog
}

// recordLocked keeps a finding, and reports whether it should be logged.
func (d *detector) recordLocked(address netip.Addr, bucket SharedBucket, now time.Time) bool {
	known := d.findings[address]
	if known == nil && len(d.findings) == maxFindings {
		return false
	}
	if known != nil {
		known.seen = now
		// Forwarded addresses tell more than user agents do.
		betterEvidence := known.Evidence == byAgents && bucket.Evidence == byAddresses
		if !betterEvidence && now.Sub(known.logged) < findingSpan {
			return false
		}
	}
	d.findings[address] = &finding{SharedBucket: bucket, seen: now, logged: now}
	return true
}

func (d *detector) current() (buckets []SharedBucket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.findings {
		buckets = append(buckets, f.SharedBucket)
	}
	slices.SortFunc(buckets, compareBuckets)
	return buckets
}

func compareBuckets(a, b SharedBucket) int { return cmp.Compare(a.Address, b.Address) }

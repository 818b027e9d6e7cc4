package memstore

import (
	"hash/maphash"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/plangate/plangate/store"
)

// shardCount is the number of bits in a shardSet.
const shardCount = 64

// records is the store's ledger.Records, ledger.Sets and ledger.Events. Those
// methods need the lock of the key's shard.
type records struct {
	seed   maphash.Seed
	shards [shardCount]shard
	index  index
	board  board
}

// place puts all records of an account into one shard, which bounds its values together.
func (r *records) place(name string) uint64 {
	if owner := store.Owner(name); strings.HasPrefix(owner, store.AccountOwner) {
		name = owner
	}
	return maphash.String(r.seed, name) % shardCount
}

func (r *records) shardOf(name string) shardSet { return 1 << r.place(name) }

func (r *records) shardsOf(charges []store.Charge) (set shardSet) {
	for i := range charges {
		c := &charges[i]
		set |= r.shardOf(c.Record.Name)
		for _, name := range []string{c.Offender.Name, c.Credit.Name} {
			if name != "" && name != c.Record.Name {
				set |= r.shardOf(name)
			}
		}
	}
	return set
}

func (r *records) Get(key store.Key) []byte { return r.shards[r.place(key.Name)].get(key.Name) }

func (r *records) Put(key store.Key, data []byte, expires time.Time) {
	r.shards[r.place(key.Name)].put(key, data, expires.UnixMilli())
}

func (r *records) Members(key store.Key, from, to string, limit int) []string {
	set := r.shards[r.place(key.Name)].sets[key.Name]
	if set == nil {
		return nil
	}
	return firstMembers(set, from, to, limit)
}

func (r *records) ChangeMembers(key store.Key, remove, add []string) {
	r.shards[r.place(key.Name)].changeMembers(key.Name, remove, add)
}

func (r *records) AddEvent(namespace string, item store.Item) { r.board.addEvent(namespace, item) }

// firstMembers returns up to limit members m with from <= m < to.
func firstMembers(set *btree.Set[string], from, to string, limit int) []string {
	var members []string
	set.Ascend(from, func(member string) bool {
		if member >= to || len(members) >= limit {
			return false
		}
		members = append(members, member)
		return true
	})
	return members
}

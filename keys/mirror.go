package keys

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plangate/plangate/store"
)

// The vault has a managed key's record under its ID. Its other entries are named
// by one of these and an account. They are part of the stored format.
const (
	// indexEntry lists the IDs of an account's newest keys.
	indexEntry = "~"
	// accountEntry is an account's record.
	accountEntry = "@"
)

// creditEntry and the name of a balance's record name that balance's creditCopy.
const creditEntry = "$"

// isAlwaysHeld reports whether a mirror has an entry whatever its room.
func isAlwaysHeld(name string) bool {
	return strings.HasPrefix(name, accountEntry) || strings.HasPrefix(name, creditEntry)
}

// A mirror takes on any keys' records until it has roomInBulk bytes of them, about
// 150,000 keys, and then those of keys in use until it has roomInUse.
const (
	roomInBulk = 32 << 20
	roomInUse  = 64 << 20
)

// mirror is a replica's copy of the vault, which it keeps current by following
// the log. It has the ID of every managed key, so that a guess costs the vault
// nothing, and every account's record, so that a decision needs no read. It
// also has the keys' records, for the day on which the vault loses them: as many
// as there is room for, and all that are made or changed singly while it runs.
type mirror struct {
	// vault is nil on a store that has none. Only the history is used then.
	vault     store.Vault
	namespace string
	history   history
	poller    poller
	catalog   catalog

	// complete says that no key or account from before the last poll is missing.
	complete atomic.Bool
	// keyCount is len(ids), for requests to read without the lock.
	keyCount atomic.Int64

	mu  sync.RWMutex
	ids map[uint64]struct{}
	// texts has the stored text of entries by name, and bytes is their size.
	texts map[string]string
	bytes int
	// children has the accounts that name each parent.
	children map[string]map[string]bool
}

func newMirror(vault store.Vault, namespace string) *mirror {
	m := &mirror{
		vault:     vault,
		namespace: namespace,
		ids:       map[uint64]struct{}{},
		texts:     map[string]string{},
		children:  map[string]map[string]bool{},
	}
	m.history.init()
	m.poller.init()
	m.complete.Store(vault == nil)
	return m
}

// packID turns an ID into the number that its digits spell.
func packID(id string) uint64 {
	number, _ := strconv.ParseUint(id, 16, 64) // An ID is 16 hexadecimal digits.
	return number
}

func unpackID(number uint64) string { return fmt.Sprintf("%016x", number) }

func (m *mirror) hasKey(id string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	_, ok := m.ids[packID(id)]
	return ok
}

// hasNoKeys reports whether the vault had no managed key when it last answered.
func (m *mirror) hasNoKeys() bool { return m.complete.Load() && m.keyCount.Load() == 0 }

func (m *mirror) hasRoom() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.bytes < roomInBulk
}

// text returns the mirror's copy of an entry, or "".
func (m *mirror) text(name string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.texts[name]
}

// childrenOf returns the accounts whose parent is this one, in order.
func (m *mirror) childrenOf(account string) []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.children[account]))
}

// read reads one entry from the vault. newest is the stored text, or the
// mirror's if the vault has lost a change to it. Both are "" for an absent entry.
func (m *mirror) read(ctx context.Context, name string) (newest, stored string, err error) {
	// These come first: what the mirror learns during the read is not lost, but new.
	held := m.text(name)
	existed := held != "" || IsID(name) && m.hasKey(name)
	texts, err := m.vault.Entries(ctx, m.namespace, name)
	if err != nil {
		return "", "", err
	}
	stored = texts[0]
	switch {
	case stored == "" && held != "":
		m.poller.comparisonDue.Store(true)
	case stored == "" && existed:
		return "", "", fmt.Errorf("the store has lost the record of key %s; import it from an export", name)
	}
	if isOlder(stored, held) {
		return held, stored, nil
	}
	return stored, stored, nil
}

// version is the part of a stored record that orders it among its other versions.
type version struct {
	// Changed is the time of the change in Unix microseconds, and is above the
	// previous version's. A record in format 1 has none.
	Changed int64  `json:"changed"`
	Revoked string `json:"revoked"`
}

func versionOf(text string) (v version) {
	_ = json.Unmarshal([]byte(text), &v) // A damaged record counts as the oldest.
	return v
}

// isOlder reports whether one text of an entry lacks a change that another has.
// Entries are never deleted, and a revocation is final.
func isOlder(text, than string) bool {
	if text == than || than == "" {
		return false
	}
	if text == "" {
		return true
	}
	a := versionOf(text)
	b := versionOf(than)
	if (a.Revoked == "") != (b.Revoked == "") {
		return a.Revoked == ""
	}
	return a.Changed < b.Changed
}

// An occasion says how a mirror came to know an entry's text.
type occasion int

const (
	// inBulk is by an import, or by reading the whole vault.
	inBulk occasion = iota
	// byUse is by a request with the key.
	byUse
	// byChange is by an event that names the entry.
	byChange
)

// learn takes on an entry as the vault has it. If the mirror's own copy is
// newer, it keeps that and reports that the vault is behind.
func (m *mirror) learn(name, text string, how occasion) (vaultIsBehind bool) {
	if !isAlwaysHeld(name) && !IsID(name) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	held := m.texts[name]
	if isOlder(text, held) && (how != byChange || !isEditInFormat1(text, held)) {
		return true
	}
	if text == "" || text == held {
		return false
	}
	account, isAccount := strings.CutPrefix(name, accountEntry)
	if isAccount {
		m.moveChildLocked(account, parentIn(held), parentIn(text))
	}
	if IsID(name) {
		m.addIDLocked(name)
	}
	hasRoom := m.bytes < roomInBulk || how == byUse && m.bytes < roomInUse
	if isAlwaysHeld(name) || how == byChange || held != "" || hasRoom {
		m.texts[name] = text
		m.bytes += len(text) - len(held)
	}
	return false
}

// isEditInFormat1 reports whether a change may have come from a replica that
// writes format 1, as during an upgrade. It drops the record's version.
func isEditInFormat1(text, held string) bool {
	return text != "" && versionOf(text).Changed == 0 && versionOf(held).Revoked == ""
}

// learnIDs notes that some keys exist, without their records.
func (m *mirror) learnIDs(ids []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		m.addIDLocked(id)
	}
}

func (m *mirror) addIDLocked(id string) {
	m.ids[packID(id)] = struct{}{}
	m.keyCount.Store(int64(len(m.ids)))
}

func parentIn(text string) string {
	var account struct{ Parent string }
	_ = json.Unmarshal([]byte(text), &account) // An absent or damaged record has no parent.
	return account.Parent
}

func (m *mirror) moveChildLocked(child, from, to string) {
	delete(m.children[from], child)
	if to == "" {
		return
	}
	if m.children[to] == nil {
		m.children[to] = map[string]bool{}
	}
	m.children[to][child] = true
}

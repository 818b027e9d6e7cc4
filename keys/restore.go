package keys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/store"
)

// Restoration says what a replica did after the vault went back in time, as
// Redis does when it restarts from a snapshot, fails over, or is flushed.
type Restoration struct {
	// Restored counts the keys, accounts and balances that the replica wrote back.
	Restored int
	// Lost counts the keys that are gone, and of which the replica had no copy.
	// They get 503 until they are imported again.
	Lost int
}

func (r Restoration) asError() error {
	return fmt.Errorf("the store went back in time; %d keys, accounts and balances were restored, and %d keys are lost", r.Restored, r.Lost)
}

// compareIfDue reads the whole vault into the mirror, and writes back what the
// vault has lost. That is due at the start, and after a gap in the log.
func (m *mirror) compareIfDue(ctx context.Context, report func(Restoration)) error {
	f := &m.poller
	vaultAnswers := m.failure() == nil
	isDue := vaultAnswers && f.comparisonDue.CompareAndSwap(true, false)
	if !isDue {
		return nil
	}
	gaps := f.gaps.Load()
	restoration, err := m.compare(ctx)
	if restoration != (Restoration{}) {
		report(restoration)
	}
	if err != nil {
		f.comparisonDue.Store(true)
		return err
	}
	// A poll must not find a gap between the check and the store.
	f.polling <- struct{}{}
	m.complete.Store(f.gaps.Load() == gaps)
	<-f.polling
	// Grants are worked out anew, with the accounts that were read.
	m.history.add(eventEntries)
	return nil
}

func (m *mirror) compare(ctx context.Context) (total Restoration, err error) {
	suspects, err := m.readVault(ctx)
	if err != nil {
		return total, err
	}
	for batch := range slices.Chunk(suspects, readBatch) {
		done, err := m.restore(ctx, batch)
		// Other replicas restore the same entries.
		for errors.Is(err, store.ErrConflict) {
			done, err = m.restore(ctx, batch)
		}
		if err != nil {
			return total, err
		}
		total.Restored += done.Restored
		total.Lost += done.Lost
	}
	return total, nil
}

// readVault learns every entry. It returns the names of those that the vault
// seems to have lost, or to have an older version of.
func (m *mirror) readVault(ctx context.Context) (suspects []string, err error) {
	unseenKeys, unseenAccounts := m.contents()
	err = m.eachEntry(ctx, func(name, text string) {
		if IsID(name) {
			delete(unseenKeys, packID(name))
		}
		delete(unseenAccounts, name)
		held := m.text(name)
		vaultIsBehind := m.learn(name, text, inBulk)
		switch {
		case vaultIsBehind:
			suspects = append(suspects, name)
		case held != "" && held != text:
			m.history.add(entriesEvent([]string{name}))
		}
	})
	if err != nil {
		return nil, err
	}
	for id := range unseenKeys {
		suspects = append(suspects, unpackID(id))
	}
	suspects = slices.AppendSeq(suspects, maps.Keys(unseenAccounts))
	slices.Sort(suspects)
	return slices.Compact(suspects), nil
}

// eachEntry visits the whole vault, a page at a time. It may visit an entry twice.
func (m *mirror) eachEntry(ctx context.Context, visit func(name, text string)) error {
	for cursor := ""; ; {
		page, next, err := m.vault.ListEntries(ctx, m.namespace, cursor, readBatch)
		if err != nil {
			return err
		}
		for name, text := range page {
			visit(name, text)
		}
		if next == "" {
			return nil
		}
		cursor = next
	}
}

// contents returns copies of the mirror's IDs, and of the names of its accounts and balances.
func (m *mirror) contents() (ids map[uint64]struct{}, accounts map[string]bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	accounts = map[string]bool{}
	for name := range m.texts {
		if isAlwaysHeld(name) {
			accounts[name] = true
		}
	}
	return maps.Clone(m.ids), accounts
}

// restore writes back those of some entries that the vault is still behind on.
func (m *mirror) restore(ctx context.Context, names []string) (done Restoration, err error) {
	// What looks older may be an edit in format 1, which only the log can tell.
	err = m.poll(ctx)
	if err != nil {
		return done, err
	}
	held := make([]string, len(names))
	for i, name := range names {
		held[i] = m.text(name)
	}
	stored, err := m.vault.Entries(ctx, m.namespace, names...)
	if err != nil {
		return done, err
	}
	var writes []store.Write
	var written []string
	var unlisted []*Record
	for i, name := range names {
		if stored[i] == "" && held[i] == "" {
			done.Lost++
		}
		if !isOlder(stored[i], held[i]) {
			continue
		}
		// The balance comes before its copy, so that a failure here is tried again.
		err = m.restoreCredit(ctx, name, held[i])
		if err != nil {
			return done, err
		}
		writes = append(writes, store.Write{Name: name, Was: stored[i], Value: held[i]})
		written = append(written, name)
		record, err := parseRecord(name, held[i])
		if err == nil && stored[i] == "" && IsID(name) {
			unlisted = append(unlisted, record)
		}
	}
	if len(writes) == 0 {
		return done, nil
	}
	slices.SortFunc(unlisted, func(a, b *Record) int { return strings.Compare(string(a.Created), string(b.Created)) })
	indexWrites, err := m.indexWrites(ctx, unlisted)
	if err != nil {
		return done, err
	}
	done.Restored = len(writes)
	return done, m.write(ctx, entriesEvent(written), append(writes, indexWrites...)...)
}

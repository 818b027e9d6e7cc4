package keys

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
)

// checkParents refuses a circle, too many levels, and a parent that nothing is
// known of. It returns writes that renew each parent's record. Of two changes
// that are wrong only together, one then meets a conflict, and is checked again.
func (m *Manager) checkParents(ctx context.Context, account *Account) (writes []store.Write, err error) {
	chain := []string{account.Name}
	for name := string(account.Parent); name != ""; {
		if slices.Contains(chain, name) {
			return nil, invalid.Errorf("that would make a circle of parents: %s", strings.Join(append(chain, name), " → "))
		}
		chain = append(chain, name)
		parent, old, err := m.readAccount(ctx, name)
		if err != nil {
			return nil, err
		}
		if old.newest == "" {
			_, hasKey, err := m.directory.leadingKey(ctx, name)
			if err != nil {
				return nil, err
			}
			if !hasKey {
				return nil, invalid.Errorf("no plan is known for the parent %q; give it a plan or limits first", name)
			}
		}
		writes = append(writes, parent.replacing(old))
		name = string(parent.Parent)
	}
	err = m.mirror.awaitComplete(ctx)
	if err != nil {
		return nil, err
	}
	levels := len(chain) - 1 + m.levelsBelow(account.Name, MaxParents)
	if levels > MaxParents {
		return nil, invalid.Errorf("an account may have at most %d levels of parents, and one would then have %d", MaxParents, levels)
	}
	return writes, nil
}

// levelsBelow counts the levels of children under an account, up to most.
func (m *Manager) levelsBelow(account string, most int) (levels int) {
	if most == 0 {
		return 0
	}
	for _, child := range m.mirror.childrenOf(account) {
		levels = max(levels, 1+m.levelsBelow(child, most-1))
	}
	return levels
}

// awaitComplete returns once the mirror has every account as of now.
func (m *mirror) awaitComplete(ctx context.Context) error {
	if m.vault == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := m.poll(ctx)
		if err != nil || m.complete.Load() {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.New("this replica is still reading the accounts; try again")
		case <-time.After(pollEvery / 5):
		}
	}
}

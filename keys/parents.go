package keys

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
)

// checkParents refuses a circle, too many levels, and a parent that nothing is
// known of. It returns each parent's row, to be saved again. Of two changes
// that are wrong only together, one then meets a conflict, and is checked again.
func (m *Manager) checkParents(ctx context.Context, account *Account) (parents []books.Account, err error) {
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
		if old.Changed == 0 {
			_, hasKey, err := m.directory.leadingKey(ctx, name)
			if err != nil {
				return nil, err
			}
			if !hasKey {
				return nil, invalid.Errorf("no plan is known for the parent %q; give it a plan or limits first", name)
			}
		}
		parents = append(parents, old)
		name = string(parent.Parent)
	}
	below, err := m.books.LevelsBelow(ctx, account.Name, MaxParents)
	if err != nil {
		return nil, err
	}
	levels := len(chain) - 1 + below
	if levels > MaxParents {
		return nil, invalid.Errorf("an account may have at most %d levels of parents, and one would then have %d", MaxParents, levels)
	}
	return parents, nil
}

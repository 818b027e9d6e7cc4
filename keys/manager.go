package keys

import (
	"context"
	"errors"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/store"
)

// ErrNotFound says that an ID names no managed key.
var ErrNotFound = errors.New("there is no managed key with this id")

// InvalidError says what is wrong with a request to a Manager.
type InvalidError = invalid.Error

// Manager reads and changes managed keys and accounts, and checks each change
// against a policy. A change reaches every replica within a second. It is safe
// for concurrent use.
type Manager struct {
	directory *Directory
	mirror    *mirror
}

// Manager returns the manager of the directory's keys and accounts.
func (d *Directory) Manager() *Manager { return &Manager{directory: d, mirror: d.mirror} }

// Change is a record before and after a change.
type Change[T Record | Account] struct{ Old, New *T }

// checkDurable says why the store might lose what customers have paid for.
func (m *Manager) checkDurable(ctx context.Context) error {
	return store.RequireDurable(ctx, m.mirror.vault, m.directory.options.AssumeDurable)
}

// transact runs a change again for as long as others get in between its reads and its write.
func (m *Manager) transact(ctx context.Context, change func() error) error {
	if m.mirror.vault == nil {
		return store.ErrNoVault
	}
	for {
		// A slow poll must not stop a revocation, and a vault that fails will fail the change.
		_ = m.mirror.poll(ctx)
		err := change()
		if !errors.Is(err, store.ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}

// Forgetting picks the lookup's answers to forget. Exactly one field is set.
type Forgetting struct {
	ID      string `json:"id,omitempty"`
	Account string `json:"account,omitempty"`
	All     bool   `json:"all,omitempty"`
}

// Forget makes every replica ask the source again, and forget which keys were unknown.
func (m *Manager) Forget(ctx context.Context, what Forgetting) error {
	switch {
	case what == Forgetting{All: true}:
		return m.mirror.write(ctx, eventForgetAll)
	case what == Forgetting{Account: what.Account} && what.Account != "" && keytext.CheckAccount(what.Account) == nil:
		return m.mirror.write(ctx, eventForgetAccount+what.Account)
	case what == Forgetting{ID: what.ID} && IsID(what.ID):
		return m.mirror.write(ctx, eventKey+what.ID)
	}
	return invalid.Errorf("name exactly one of: a key's id (16 hexadecimal digits), an account, or all")
}

package keys

import (
	"context"
	"errors"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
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
	// books may be nil, or in memory.
	books *books.Books
}

// Manager returns the manager of the directory's keys and accounts.
func (d *Directory) Manager() *Manager { return &Manager{directory: d, books: d.options.Books} }

// Change is a record before and after a change.
type Change[T Record | Account] struct{ Old, New *T }

// transact runs a change again for as long as others get in between its reads and its write.
// This replica has applied the change when it returns.
func (m *Manager) transact(ctx context.Context, change func() error) error {
	err := m.books.CheckLasting()
	if err != nil {
		return err
	}
	// The checks see other replicas' changes. Books that fail a poll will fail the change too.
	m.catchUp(ctx)
	err = change()
	for errors.Is(err, books.ErrConflict) && ctx.Err() == nil {
		err = change()
	}
	if err == nil {
		m.catchUp(context.WithoutCancel(ctx))
	}
	return err
}

func (m *Manager) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_ = m.directory.managed.polls.poll(ctx) // Watch reports a failure, and tries again.
}

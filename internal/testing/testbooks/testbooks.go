// Package testbooks opens books for tests.
package testbooks

import (
	"path/filepath"
	"testing"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/books/connect"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// Namespace is that of a policy which names none.
const Namespace = "plangate"

// Open opens the books at an address until the test ends. Opening one twice stands for two replicas.
func Open(t testing.TB, address string) *books.Books {
	t.Helper()
	opened, err := connect.Open(t.Context(), address, Namespace)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

// SQLite returns the address of new books in a file.
func SQLite(t testing.TB) string { return "sqlite:" + filepath.Join(t.TempDir(), "books.db") }

// New returns empty books that last.
func New(t testing.TB) *books.Books {
	t.Helper()
	return Open(t, SQLite(t))
}

// OnBoth runs a test on the address of new books in SQLite, and in a PostgreSQL of its own.
func OnBoth(t *testing.T, test func(t *testing.T, address string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, testenv.StartPostgres(t).URL) })
}

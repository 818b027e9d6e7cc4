// Package connect opens the books, and brings their schema up to date. It links
// the drivers of SQLite and PostgreSQL.
package connect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/sqlitefile"
)

const (
	// connections is the most that a replica has for all but its batches.
	connections = 8
	// lockTimeout is how long a change waits for another to end.
	lockTimeout = 5 * time.Second
	// connectTimeout is for an address that states none.
	connectTimeout = 3 * time.Second
)

// Open returns the books of a namespace at an address: "memory", "sqlite:PATH" or a
// postgres:// URL. Its errors never show the address, which may hold a password.
func Open(ctx context.Context, address, namespace string) (*books.Books, error) {
	database, err := openDatabase(strings.TrimSpace(address))
	if err != nil {
		return nil, err
	}
	opened := books.New(database, namespace)
	err = migrate(ctx, database)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return opened, nil
}

func openDatabase(address string) (books.Database, error) {
	scheme, rest, _ := strings.Cut(address, ":")
	switch strings.ToLower(scheme) {
	case "memory":
		return openInMemory()
	case "sqlite":
		return openSQLite(strings.TrimPrefix(rest, "//"))
	case "postgres", "postgresql":
		return openPostgreSQL("postgres:" + rest)
	}
	return books.Database{}, errors.New("expected sqlite:PATH, or a URL that starts with postgres://")
}

func openInMemory() (books.Database, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return books.Database{}, err
	}
	// The data lives in the one connection.
	db.SetMaxOpenConns(1)
	return books.Database{Kind: books.InMemory, Main: db, Batches: db}, nil
}

func openSQLite(path string) (books.Database, error) {
	file, err := sqlitefile.Create(path)
	if err != nil {
		return books.Database{}, err
	}
	return books.Database{Kind: books.SQLite, Main: file.Durable(lockTimeout), Batches: file.Quick(lockTimeout)}, nil
}

func openPostgreSQL(address string, options ...stdlib.OptionOpenDB) (books.Database, error) {
	parsed, err := url.Parse(address)
	// A "/" or a "#" in a password would put the rest of it where errors show it.
	if err != nil || strings.Contains(parsed.EscapedPath()+parsed.Fragment, "@") {
		return books.Database{}, errors.New("the URL is not valid; percent-encode its password")
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The error itself quotes the address.
		return books.Database{}, fmt.Errorf("the URL is not valid: %w", errors.Unwrap(err))
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	pool := func(size int) *sql.DB {
		db := stdlib.OpenDB(*config, options...)
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		return db
	}
	return books.Database{Kind: books.PostgreSQL, Main: pool(connections), Batches: pool(2)}, nil
}

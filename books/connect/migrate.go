package connect

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/plangate/plangate/books"
)

// schema has version 1 of the books. A file whose name has .postgres or .sqlite is for that database alone.
//
//go:embed schema/*.sql
var schema embed.FS

// migrate is safe while other replicas do the same.
func migrate(ctx context.Context, database books.Database) error {
	dialect := goose.DialectSQLite3
	options := []goose.ProviderOption{
		goose.WithTableName("books_versions"),
		goose.WithDisableGlobalRegistry(true),
		goose.WithGoMigrations(goose.NewGoMigration(1, &goose.GoFunc{RunTx: createTables(database.Kind)}, nil)),
	}
	if database.Kind == books.PostgreSQL {
		dialect = goose.DialectPostgres
		// It tries once a second, for five minutes.
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(dialect, database.Main, nil, options...)
	if err != nil {
		return err
	}

	_, err = provider.Up(ctx)
	if err != nil && database.Kind == books.SQLite {
		// Goose has no lock for SQLite. Where two replicas race, one fails, and then finds the work done.
		time.Sleep(time.Second)
		_, err = provider.Up(ctx)
	}
	if err != nil {
		return err
	}
	version, known, err := provider.GetVersions(ctx)
	if err == nil && version > known {
		return fmt.Errorf("their schema has version %d, from a later plangate; this one reads up to %d", version, known)
	}
	return err
}

func createTables(kind books.Kind) func(context.Context, *sql.Tx) error {
	otherKind := ".postgres."
	adapt := strings.NewReplacer()
	if kind == books.PostgreSQL {
		otherKind = ".sqlite."
		// Text then sorts by its bytes, as it does in SQLite and in Go.
		adapt = strings.NewReplacer(" TEXT", ` TEXT COLLATE "C"`)
	}
	return func(ctx context.Context, tx *sql.Tx) error {
		names, err := fs.Glob(schema, "schema/*.sql")
		if err != nil {
			return err
		}
		for _, name := range names {
			if strings.Contains(name, otherKind) {
				continue
			}
			statements, err := schema.ReadFile(name)
			if err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, adapt.Replace(string(statements)))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
}

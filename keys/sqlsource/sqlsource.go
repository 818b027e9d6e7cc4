// Package sqlsource looks keys up in PostgreSQL, MySQL or SQLite. It is apart
// from package keys so that only programs which need them link the drivers.
package sqlsource

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // The driver.

	"github.com/plangate/plangate/keys"
)

const maxConnections = 8

// errDSN stands in for the drivers' errors, which quote the password.
var errDSN = errors.New("the lookup's dsn is not valid; check its options, and percent-encode the password")

// Open returns a source that runs a query with :key or :sha256 bound as
// parameters. It connects on first use.
func Open(dsn, query string) (source keys.Source, closer func() error, err error) {
	scheme, rest, _ := strings.Cut(dsn, ":")
	scheme = strings.ToLower(scheme)
	query, parameters := bind(query, scheme)
	if len(parameters) == 0 {
		return nil, nil, errors.New("the lookup's query must use :key or :sha256, with no quotes around it")
	}
	var db *sql.DB
	switch scheme {
	case "sqlite":
		path := (&url.URL{Path: strings.TrimPrefix(rest, "//")}).EscapedPath()
		db, err = sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(1000)")
	case "mysql":
		db, err = openMySQL(dsn)
	case "postgres", "postgresql":
		db, err = openPostgres(dsn)
	default:
		return nil, nil, errors.New("the lookup's dsn must be a postgres:// or mysql:// URL, or sqlite:PATH")
	}
	if err != nil {
		return nil, nil, errDSN
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	return func(ctx context.Context, key string) (*keys.Answer, error) {
		args := make([]any, len(parameters))
		for i, name := range parameters {
			switch {
			case name == ":sha256":
				args[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
			case !utf8.ValidString(key) || strings.ContainsRune(key, 0):
				// No text column has such a key, and PostgreSQL would fail on it.
				return nil, nil
			default:
				args[i] = key
			}
		}
		rows, err := db.QueryContext(ctx, query, args...)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		return readAnswer(rows)
	}, db.Close, nil
}

func openPostgres(dsn string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	return stdlib.OpenDB(*config), nil
}

func openMySQL(dsn string) (*sql.DB, error) {
	parsed, err := url.Parse(dsn)
	if err != nil {
		return nil, err
	}
	options := parsed.Query()
	if !options.Has("time_zone") {
		// A TIMESTAMP comes in the session's zone, and does not name it.
		options.Set("time_zone", "'+00:00'")
	}
	config, err := mysql.ParseDSN("tcp(" + parsed.Host + ")/" + strings.TrimPrefix(parsed.EscapedPath(), "/") + "?" + options.Encode())
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{}
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// token matches a parameter, or else something in which its name would not be
// one: a string, a quoted name, a comment or a cast.
var token = regexp.MustCompile(`(?is)'[^']*'|"[^"]*"|` + "`[^`]*`" + `|--[^\n]*|/\*.*?\*/|::|:key\b|:sha256\b`)

// bind writes the parameters as the database wants them, and lists them in order.
func bind(query, scheme string) (bound string, parameters []string) {
	bound = token.ReplaceAllStringFunc(query, func(text string) string {
		name := strings.ToLower(text)
		if name != ":key" && name != ":sha256" {
			return text
		}
		parameters = append(parameters, name)
		switch {
		case scheme == "mysql" && name == ":key":
			// MySQL ignores letter case, so each spelling of a key would pass as a key of its own.
			return "CAST(? AS BINARY)"
		case scheme == "mysql" || scheme == "sqlite":
			return "?"
		case name == ":key":
			// Were it to take a column's type, such as uuid, a caller could make the query fail.
			return "$" + strconv.Itoa(len(parameters)) + "::text"
		}
		return "$" + strconv.Itoa(len(parameters))
	})
	return bound, parameters
}

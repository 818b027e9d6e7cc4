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
	query, parameters := bind(query, strings.ToLower(scheme))
	if len(parameters) == 0 {
		return nil, nil, errors.New("the lookup's query must use :key or :sha256, with no quotes around it")
	}
	var db *sql.DB
	switch strings.ToLower(scheme) {
	case "sqlite":
		path := (&url.URL{Path: strings.TrimPrefix(rest, "//")}).EscapedPath()
		db, err = sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(1000)")
	case "mysql":
		db, err = openMySQL(dsn)
	default:
		db, err = openPostgres(dsn)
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
			if args[i] = key; name == ":sha256" {
				args[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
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
	config, err := mysql.ParseDSN("tcp(" + parsed.Host + ")/" + strings.TrimPrefix(parsed.EscapedPath(), "/") + "?" + parsed.RawQuery)
	if err != nil {
		return nil, err
	}
	config.User, config.Logger = parsed.User.Username(), &mysql.NopLogger{}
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
		switch parameters = append(parameters, name); {
		case scheme == "mysql" && name == ":key":
			// MySQL ignores letter case, so each spelling of a key would pass as a key of its own.
			return "CAST(? AS BINARY)"
		case scheme == "mysql" || scheme == "sqlite":
			return "?"
		}
		return "$" + strconv.Itoa(len(parameters))
	})
	return bound, parameters
}

func readAnswer(rows *sql.Rows) (*keys.Answer, error) {
	a := new(keys.Answer)
	fields := map[string]*keys.Text{"plan": &a.Plan, "account": &a.Account, "limits": &a.Limits, "rules": &a.Rules, "renews": &a.Renews, "expires": &a.Expires}
	columns, err := rows.Columns()
	if err != nil || !rows.Next() {
		return nil, errors.Join(err, rows.Err())
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return nil, err
	}
	for i, column := range columns {
		field := fields[strings.ToLower(column)]
		if field == nil {
			return nil, fmt.Errorf("the query returns the column %q; name its columns plan, account, limits, rules, renews or expires", column)
		}
		*field = keys.Text(strings.TrimSpace(values[i].String))
	}
	if rows.Next() {
		return nil, errors.New("the query returns more than one row")
	}
	return a, rows.Err()
}

package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/plangate/plangate/books"
)

// IsDown reports whether an error says that PostgreSQL is out of reach or cannot serve for
// now. It is false of one that has answered with a refusal, as to a wrong password.
func IsDown(err error) bool {
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	if isRefusal {
		// These classes are a failed connection, a lack of resources, and a server that starts or stops.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "53") || strings.HasPrefix(refusal.Code, "57")
	}
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, cannotConnect := errors.AsType[*pgconn.ConnectError](err)
	_, isCut := errors.AsType[net.Error](err)
	return (cannotConnect || isCut) && !isUntrusted
}

var errHeld = errors.New("they have been out of reach since this replica started")

// Hold returns the books at a postgres:// URL without connecting. Each use of them fails
// until release is called, which is safe once Open has worked on the same URL.
func Hold(address, namespace string) (held *books.Books, release func(), err error) {
	var isReleased atomic.Bool
	_, rest, _ := strings.Cut(strings.TrimSpace(address), ":")
	database, err := openPostgreSQL("postgres:"+rest, stdlib.OptionBeforeConnect(func(context.Context, *pgx.ConnConfig) error {
		if !isReleased.Load() {
			return errHeld
		}
		return nil
	}))
	if err != nil {
		return nil, nil, err
	}
	return books.New(database, namespace), func() { isReleased.Store(true) }, nil
}

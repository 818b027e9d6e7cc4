package connect_test

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/plangate/plangate/books/connect"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestReplicasMayOpenNewBooksTogether(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		var replicas sync.WaitGroup
		for range 3 {
			replicas.Go(func() {
				opened, err := connect.Open(t.Context(), address, testbooks.Namespace)
				if err == nil {
					err = opened.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()
	})
}

func TestBooksOfALaterVersionAreRefused(t *testing.T) {
	address := testbooks.SQLite(t)
	testbooks.Open(t, address)
	db, err := sql.Open("sqlite", strings.TrimPrefix(address, "sqlite:"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`INSERT INTO books_versions (version_id, is_applied) VALUES (99, 1)`)
	if err != nil {
		t.Fatal(err)
	}
	_, err = connect.Open(t.Context(), address, testbooks.Namespace)
	if err == nil || !strings.Contains(err.Error(), "version 99, from a later plangate") {
		t.Errorf("got %v", err)
	}
}

func TestNoErrorShowsThePassword(t *testing.T) {
	closed := fmt.Sprint("127.0.0.1:", testenv.FreePort())
	for address, cause := range map[string]string{
		"mysql://shop:hunter2@" + closed:                         "expected sqlite:PATH",
		"postgres://shop:hunter2%zz@" + closed:                   "percent-encode",
		"postgres://shop:hunter2@" + closed + "/db?sslmode=wise": "sslmode",
		" POSTGRES://shop:hunter2@" + closed + "/db":             "refused",
	} {
		_, err := connect.Open(t.Context(), address, testbooks.Namespace)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

package mysqlstore

import (
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/storetest"
)

func TestOnMariaDB(t *testing.T) {
	db := testenv.StartMariaDB(t)
	db.DB.SetMaxOpenConns(16)
	db.DB.SetMaxIdleConns(16)
	storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store {
		s, err := New(t.Context(), db.DB, clock)
		if err != nil {
			t.Fatal(err)
		}
		db.Exec(t, "DELETE FROM plangate_records")
		return s
	})
}

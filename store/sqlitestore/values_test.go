package sqlitestore

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/storetest"
)

func TestOneAccountsValuesAreBounded(t *testing.T) {
	var s *Store
	openStill := func(t *testing.T, clock func() time.Time) store.Store {
		s = open(t, filepath.Join(t.TempDir(), "values.db"), clock)
		s.stop()
		s.sweeper.Wait()
		return s
	}
	catchUp := func() {
		err := s.boundValues(t.Context())
		if err != nil {
			t.Fatal(err)
		}
	}
	storetest.CheckValuesAreBounded(t, openStill, catchUp, func() (rows int) {
		err := s.db.QueryRow("SELECT max((SELECT count(*) FROM records), (SELECT count(*) FROM uses))").Scan(&rows)
		if err != nil {
			t.Fatal(err)
		}
		return rows
	})
}

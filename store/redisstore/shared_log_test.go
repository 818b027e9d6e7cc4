package redisstore

import (
	"errors"
	"slices"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

func TestASharedLogGivesEachEntryOnceOrReportsAGap(t *testing.T) {
	s, err := Open(testenv.StartRedis(t).URL(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	exchange := func(cursor *string, entry string, want ...string) {
		t.Helper()
		entries, next, err := s.Exchange(t.Context(), "n", *cursor, entry)
		if err != nil || !slices.Equal(entries, want) {
			t.Fatalf("got %q and %v, want %q", entries, err, want)
		}
		*cursor = next
	}
	var first, second string
	exchange(&first, "a b", "a b")
	exchange(&second, "c", "c")
	exchange(&second, "d", "d")
	exchange(&first, "e", "c", "d", "e")
	exchange(&first, "")
	exchange(&second, "", "e")

	// After a failover, other entries take the numbers of those that were lost.
	s.client.FlushAll(t.Context())
	second = ""
	for range 6 {
		_, _, err = s.Exchange(t.Context(), "n", first, "")
		if !errors.Is(err, store.ErrLogGap) {
			t.Fatalf("got %v, want a gap", err)
		}
		exchange(&second, "x", "x")
	}
}

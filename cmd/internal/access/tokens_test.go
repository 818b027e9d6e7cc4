package access

import (
	"errors"
	"testing"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestTokensReachOtherReplicasAndOutlastTheBooks(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		ctx := t.Context()
		operator := NewTokens("root-token", testbooks.Open(t, address))
		other := NewTokens("root-token", testbooks.Open(t, address))
		go other.Watch(ctx)
		secrets := map[string]string{}
		for _, name := range []string{"ann", "bob"} {
			secret, _, err := operator.Create(ctx, Holder{Name: name, Role: Read})
			if err != nil {
				t.Fatal(err)
			}
			secrets[name] = secret
			holder, err := other.Identify(ctx, secret)
			if holder.Name != name {
				t.Fatalf("a new token is %v, %v", holder, err)
			}
		}
		_, err := operator.Revoke(ctx, "BOB")
		if err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the revocation arrives", func() bool {
			_, err := other.Identify(ctx, secrets["bob"])
			return errors.Is(err, ErrUnknown)
		})
		listed, err := other.List(ctx)
		if len(listed) != 2 || listed[0].Revoked.IsZero() == listed[1].Revoked.IsZero() {
			t.Errorf("the list is %v, %v; want one revoked token of two", listed, err)
		}

		_ = other.books.Close()
		other.refresh(ctx)
		for _, secret := range []string{secrets["ann"], "root-token"} {
			_, err = other.Identify(ctx, secret)
			if err != nil {
				t.Errorf("without the books, a known token gives %v", err)
			}
		}
		_, err = other.Identify(ctx, Prefix+"new")
		if err == nil || errors.Is(err, ErrUnknown) {
			t.Errorf("without the books, an unknown token gives %v", err)
		}
	})
}

func TestWithoutBooksThereIsOnlyTheRootToken(t *testing.T) {
	tokens := NewTokens("root-token", nil)
	holder, _ := tokens.Identify(t.Context(), "root-token")
	_, _, err := tokens.Create(t.Context(), Holder{Name: "ann", Role: Read})
	if holder.Role != Admin || !errors.Is(err, books.ErrNone) {
		t.Errorf("the root token is %v, and making another gives %v", holder, err)
	}
}

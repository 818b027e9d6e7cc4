package wallet

import (
	"errors"
	"sync"
	"testing"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

var (
	ownWallet = store.KeyOf("n:{a:acme}:@credit:@money")
	spend     = store.KeyOf("n:{a:acme}:@credit:spend:money")
	audio     = store.KeyOf("n:{a:acme}:@credit:audio:money")
	tokens    = store.KeyOf("n:{a:acme}:@credit:tokens")
)

func deposit(t *testing.T, s Store, key store.Key, id string, amount int64) {
	t.Helper()
	_, _, err := s.AddCredit(t.Context(), key, store.Deposit{ID: id, Amount: amount})
	if err != nil {
		t.Error(err)
	}
}

func expectLeft(t *testing.T, s Store, want int64) Earlier {
	t.Helper()
	earlier, err := Carry(t.Context(), s, ownWallet)
	balance, readErr := s.Balance(t.Context(), ownWallet)
	if err != nil || readErr != nil || balance.Left() != want {
		t.Errorf("%d is left, want %d: %v %v", balance.Left(), want, err, readErr)
	}
	return earlier
}

func TestEarlierBalancesAreAddedUpOnce(t *testing.T) {
	s := memstore.New(memstore.Options{})
	deposit(t, s, spend, "pay-1", store.MaxCount)
	deposit(t, s, audio, "pay-1", 5)
	deposit(t, s, tokens, "pay-1", 1000)
	var replicas sync.WaitGroup
	for range 20 {
		replicas.Go(func() { expectLeft(t, s, store.MaxCount+5) })
	}
	replicas.Wait()

	// A replica of an earlier release goes on changing them.
	deposit(t, s, audio, "refund-1", -2)
	earlier := expectLeft(t, s, store.MaxCount+3)

	repeats, err := earlier.Repeats(t.Context(), s, store.Deposit{ID: "pay-1", Amount: 5})
	if !repeats || err != nil {
		t.Errorf("a payment that is sent again: %v, %v", repeats, err)
	}
	_, err = earlier.Repeats(t.Context(), s, store.Deposit{ID: "pay-1", Amount: 6})
	if !errors.Is(err, store.ErrDepositDiffers) {
		t.Errorf("its id with another amount: %v", err)
	}
}

func TestNothingIsCarriedIntoARestoredWallet(t *testing.T) {
	s := memstore.New(memstore.Options{})
	deposit(t, s, spend, "pay-1", 20)
	deposit(t, s, ownWallet, keys.RestoredDepositID+"1", 12)
	expectLeft(t, s, 12)
}

func TestAnEarlierReserveThatLapsesComesBackToTheWallet(t *testing.T) {
	s := memstore.New(memstore.Options{})
	deposit(t, s, spend, "pay-1", 20)
	terms := &store.Terms{Limits: []store.Limit{{Period: store.Month, Window: store.Calendar, Beyond: store.BeyondCredit}}}
	charge := store.Charge{Record: store.KeyOf("n:{a:acme}:spend"), Terms: terms, Credit: spend, Cost: 8}
	_, err := s.Decide(t.Context(), store.Txn{Charges: []store.Charge{charge}})
	expectLeft(t, s, 12)
	charge.Credit = ownWallet
	err = errors.Join(err, store.Refund{Charges: []store.Charge{charge}}.Send(t.Context(), s))
	if err != nil {
		t.Fatal(err)
	}
	expectLeft(t, s, 20)
}

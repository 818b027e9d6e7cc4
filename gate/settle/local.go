package settle

import (
	"context"
	"strconv"

	"github.com/plangate/plangate/store"
)

// adoptOnce lets a replica adopt a ticket once, for as long as that can be settled.
var adoptOnce = &store.Terms{Limits: []store.Limit{{Count: 1, Period: store.SettleWithin}}}

// Text returns a ticket as it travels to another replica.
func (s *Settler) Text(t *Ticket) string {
	if t.Local {
		t.Replica = s.Replica
	}
	return t.text()
}

// Receive reads a ticket's Text. Its only error is ErrBadTicket.
//
// Holds in another replica's memory are out of reach. So that the request still
// counts, this replica takes the same holds in its own.
func (s *Settler) Receive(text string) (*Ticket, error) {
	t, err := parseTicket(text)
	if err != nil || !t.Local || t.Replica == s.Replica {
		return t, err
	}
	once := store.Key{Name: "adopted:" + strconv.FormatUint(t.ID, 10)}
	txn := store.Txn{Ticket: t.ID, Charges: []store.Charge{{Record: once, Terms: adoptOnce, Cost: 1, Need: 1}}}
	for i := range t.Held {
		txn.Charges = append(txn.Charges, t.Held[i].Again())
	}
	_, err = s.Local.Decide(context.Background(), txn)
	if err != nil {
		s.Failed(err)
	}
	return t, nil
}

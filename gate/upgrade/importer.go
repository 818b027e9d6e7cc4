package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Importer turns what a store of format 1 or 2 holds, or a backup of one, into rows of the books.
// The items may come in any order, and more than once. An error of an Add method says that the
// item is damaged, and was left out.
type Importer struct {
	books *books.Books
	// policy may be nil.
	policy *plans.Policy
	limits map[limitKey]store.Limit
	// part has what the next Write sends.
	part books.Import
	// entries has the names of the entries in part, as a scan may give one twice.
	entries map[string]bool
	// refunds is by record. It has only those that had requests in flight.
	refunds map[string][]books.ImportedRefund
}

// NewImporter returns one for books that were empty. The policy may be nil, and now is the store's clock.
func NewImporter(into *books.Books, policy *plans.Policy, now time.Time) *Importer {
	return &Importer{
		books: into, policy: policy, limits: limitsOf(policy),
		part: books.Import{Now: now}, entries: map[string]bool{}, refunds: map[string][]books.ImportedRefund{},
	}
}

// AddRecord takes a balance, a day's usage, an account's long counters or an operator's ban from a record.
func (im *Importer) AddRecord(record store.Record) error { return im.addRecord(record, nil) }

func (im *Importer) addRecord(record store.Record, refunds []hold) error {
	all, err := readEntries(record.Data, im.part.Now)
	if err != nil {
		return fmt.Errorf("%.100q: %w", record.Name, err)
	}
	ban := all.find(idOperatorBan)
	if ban.expires > 0 {
		im.part.Bans = append(im.part.Bans, books.Ban{Record: record.Name, Until: time.UnixMilli(ban.expires)})
	}

	owner, _ := records.Parse(record.Name)
	balance, isBalance := parseBalance(record.Name)
	day, isDay := parseDay(record.Name)
	c := readCounters(record.Name, owner, all)
	im.noteRefunds(c, owner.Account, refunds)
	switch {
	case isBalance:
		sums, _, _ := ledger.ReadBalance(record.Data) // It has been read without an error.
		im.part.Balances = append(im.part.Balances, books.ImportedBalance{BalanceID: balance, Added: sums.Added, Drawn: sums.Used})
	case isDay:
		im.part.Days = append(im.part.Days, readDay(day, all)...)
	case records.IsOfAccount(store.KeyOf(record.Name)):
		im.part.Counts = append(im.part.Counts, c.rows(im.limits)...)
	}
	return nil
}

// noteRefunds gives back the reserves of some holds: first off the overage, then off the credit.
func (im *Importer) noteRefunds(c *counters, account string, holds []hold) {
	if len(holds) == 0 {
		return
	}
	from := books.BalanceID{Account: account, Meter: books.Meter{Rule: c.rule, Money: true}}
	if im.policy != nil && im.policy.Rule(c.rule) != nil {
		from.Money = im.policy.Rule(c.rule).Money
	}
	var refunds []books.ImportedRefund
	for _, h := range holds {
		// A hold that names no day may be in a day's own record.
		day, _ := parseDay(cmp.Or(h.day, c.record))
		day.Model = h.model
		day.Amount = h.reserve
		day.Overage = c.overage.take(h.reserve, h.chargedAt)
		day.Credit = c.credit.take(h.reserve-day.Overage, h.chargedAt)
		refunds = append(refunds, books.ImportedRefund{From: from, Day: day})
	}
	c.refunds = holds
	im.refunds[c.record] = refunds
}

// AddDeposit takes a member of a balance's set.
func (im *Importer) AddDeposit(record, member string) error {
	balance, _ := parseBalance(record)
	deposit, err := parseDeposit(member)
	if err != nil {
		return fmt.Errorf("a deposit of %.100q: %w", record, err)
	}
	im.part.Deposits = append(im.part.Deposits, books.ImportedDeposit{To: balance, Deposit: deposit})
	return nil
}

// Write puts into the books what has been added since the last time.
func (im *Importer) Write(ctx context.Context) error {
	err := im.books.Import(ctx, &im.part)
	im.part = books.Import{Origin: im.part.Origin, Now: im.part.Now}
	clear(im.entries)
	return err
}

// Finish is the last Write. It may be that of another Importer than those which added the items.
func (im *Importer) Finish(ctx context.Context) error {
	im.part.Last = true
	im.part.Refunds = slices.Concat(slices.Collect(maps.Values(im.refunds))...)
	return im.Write(ctx)
}

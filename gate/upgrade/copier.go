package upgrade

import (
	"context"
	"slices"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

// copier copies a store a page at a time, so its memory does not grow with the store.
type copier struct {
	from     *Source
	options  Options
	importer *Importer
	// items counts those that it has read.
	items int
}

// run returns the books' origin once they have all of the store.
func (c *copier) run(ctx context.Context, into *books.Books, hasKeys bool) (origin books.Origin, err error) {
	if c.options.BeforeCopy != nil {
		err = c.options.BeforeCopy(ctx, hasKeys)
		if err != nil {
			return origin, err
		}
	}
	now, err := c.from.store.Now(ctx)
	if err != nil {
		return origin, err
	}
	origin, err = into.BeginCopy(ctx, now, hasKeys)
	if err != nil || origin.Copied {
		return origin, err
	}
	c.importer = NewImporter(into, c.options.Policy, now)
	c.importer.part.Origin = origin.ID
	for _, page := range []pageCopier{c.entries, c.auditLines, c.records} {
		err = c.eachPage(ctx, page)
		if err != nil {
			return origin, err
		}
	}
	return origin, c.importer.Finish(ctx)
}

// pageCopier adds a page of a list to the importer. The first starts after "", and the last has "" as its next.
type pageCopier func(ctx context.Context, after string) (next string, err error)

func (c *copier) eachPage(ctx context.Context, page pageCopier) error {
	after := ""
	for {
		next, err := page(ctx, after)
		if err == nil {
			err = c.write(ctx)
		}
		if err != nil || next == "" {
			return err
		}
		after = next
	}
}

// write also shows the other replicas that the copy goes on.
func (c *copier) write(ctx context.Context) (err error) {
	c.importer.part.Now, err = c.from.store.Now(ctx)
	if err != nil {
		return err
	}
	return c.importer.Write(ctx)
}

// count takes the result of adding an item.
func (c *copier) count(damage error) {
	c.items++
	if damage != nil && c.options.Damaged != nil {
		c.options.Damaged(damage)
	}
}

func (c *copier) entries(ctx context.Context, after string) (next string, err error) {
	namesAndTexts, next, err := c.from.rest.entries(ctx, after)
	for pair := range slices.Chunk(namesAndTexts, 2) {
		c.count(c.importer.AddEntry(pair[0], pair[1]))
	}
	return next, err
}

func (c *copier) auditLines(ctx context.Context, after string) (next string, err error) {
	texts, next, err := c.from.rest.auditLines(ctx, after)
	for _, text := range texts {
		c.count(c.importer.AddAuditLine(text))
	}
	return next, err
}

func (c *copier) records(ctx context.Context, after string) (next string, err error) {
	records, next, err := c.from.store.ScanRecords(ctx, c.from.namespace+":{", after, pageSize)
	if err != nil {
		return "", err
	}
	for _, record := range records {
		refunds, err := c.refundsOf(ctx, record)
		if err != nil {
			return "", err
		}
		c.count(c.importer.addRecord(record, refunds))
		err = c.deposits(ctx, record.Name)
		if err != nil {
			return "", err
		}
	}
	return next, nil
}

// refundsOf lists the holds of a record whose reserves the store would give back.
func (c *copier) refundsOf(ctx context.Context, record store.Record) (refunds []hold, err error) {
	all, _ := readEntries(record.Data, c.importer.part.Now) // The importer reports the damage.
	if all.find(idHoldTotals).used == 0 {
		return nil, nil
	}
	err = c.from.eachMember(ctx, record.Name, holdMember, func(member string) error {
		h, isRefunded := parseHold(member)
		if isRefunded {
			refunds = append(refunds, h)
		}
		return nil
	})
	return refunds, err
}

func (c *copier) deposits(ctx context.Context, record string) error {
	_, isBalance := parseBalance(record)
	if !isBalance {
		return nil
	}
	return c.from.eachMember(ctx, record, depositMember, func(member string) error {
		c.count(c.importer.AddDeposit(record, member))
		if len(c.importer.part.Deposits) < pageSize {
			return nil
		}
		return c.write(ctx)
	})
}

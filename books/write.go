package books

import (
	"context"
	"time"
)

// Batch is what a replica writes at once. One with no entries says that the replica lives.
type Batch struct {
	Replica string
	// Number is higher in each batch of the replica. A batch counts once, so it is safe to send again.
	Number  int64
	Entries []Entry
	// Now is when the batch is sent. All that the replica had been given by Until is in this batch or an earlier one.
	Now, Until time.Time
	// HasStopped says that the replica left the batch to another. It is marked as lost at once, so that nobody waits for it.
	HasStopped bool
}

// BatchSize is the most entries that a batch should have. A larger one sums more before it writes, but
// keeps other writers waiting, and in SQLite those may be decisions.
func (b *Books) BatchSize() int {
	if b.database.Kind == PostgreSQL {
		return 2500
	}
	return 500
}

// Write books all of a batch or none. It reports how many records it added as Lost.
func (b *Books) Write(ctx context.Context, batch Batch) (lost int, err error) {
	err = b.transactOn(ctx, b.database.Batches, usageLock, func(s session) error {
		isNew, err := noteBatch(s, &batch)
		if err != nil || !isNew {
			return err
		}
		lost, err = addEntries(s, batch.Entries)
		return err
	})
	if err != nil {
		return 0, err
	}
	return lost, nil
}

func addEntries(s session, entries []Entry) (lost int, err error) {
	var ids []string
	var lines []Line
	for i := range entries {
		lines = append(lines, entries[i].Lines...)
		if entries[i].Call != nil {
			ids = append(ids, entries[i].Call.ID)
		}
	}
	known, err := readRecords(s, ids)
	if err != nil {
		return 0, err
	}
	p, err := startPosting(s, lines)
	if err != nil {
		return 0, err
	}

	var records []Record
	for i := range entries {
		entry := &entries[i]
		if entry.Call == nil {
			p.addEntry(entry)
			continue
		}
		record, isNew := p.addCall(entry, known)
		if !isNew {
			continue
		}
		known[record.ID] = record
		records = append(records, *record)
		if record.Basis == Lost {
			lost++
		}
	}
	err = p.save(s)
	if err != nil {
		return 0, err
	}
	return lost, addRecords(s, records)
}

// readRecords returns those of some calls that the books have, by ID, with the first correction of each lost one.
func readRecords(s session, ids []string) (map[string]*Record, error) {
	known := map[string]*Record{}
	for len(ids) > 0 {
		records, err := listAmong(s, recordColumns, selectRecords+` WHERE namespace = $1 AND id IN (%s)`, ids)
		if err != nil {
			return nil, err
		}
		ids = nil
		for i, record := range records {
			known[record.ID] = &records[i]
			if record.Basis == Lost {
				ids = append(ids, lateEndID(record.ID), correctionID(record.ID, 1))
			}
		}
	}
	return known, nil
}

// addEntry books each line of an entry.
func (p *posting) addEntry(entry *Entry) []Charge {
	charges := make([]Charge, len(entry.Lines))
	for i, line := range entry.Lines {
		charges[i] = p.split(line, entry.At)
		p.add(&charges[i], entry.At, entry)
	}
	return charges
}

// addCall books a call, unless it is known. If a call that was given up for lost
// has ended after all, a second record adds the difference, unless an operator has set its cost.
func (p *posting) addCall(entry *Entry, known map[string]*Record) (record *Record, isNew bool) {
	record = &Record{Time: time.UnixMilli(entry.At), KeyID: entry.KeyID, User: entry.User, Call: *entry.Call, HistoryDays: entry.HistoryDays}
	earlier := known[record.ID]
	isCorrected := known[lateEndID(record.ID)] != nil || known[correctionID(record.ID, 1)] != nil
	switch {
	case earlier == nil:
		record.Charges = p.addEntry(entry)
	case earlier.Basis != Lost || record.Basis == Lost || isCorrected:
		return nil, false
	default:
		p.addLateEnd(record, entry, earlier)
	}
	for i := range record.Charges {
		// Only money is corrected, so no other charge needs its counters again.
		if !record.Charges[i].Money {
			record.Charges[i].Record = ""
			record.Charges[i].Counters = nil
		}
	}
	return record, true
}

package store

import (
	"context"
	"errors"
	"iter"
	"strings"
)

// Lister is a store whose records can be listed, read, and copied out and in. A prefix
// reaches at least to the "{" after the namespace.
type Lister interface {
	// Names returns up to limit names that start with prefix and sort after after, in byte
	// order, at a cost that follows the page. It lists the records of accounts, and may
	// leave out any other. A record that has just ended may still be named.
	Names(ctx context.Context, prefix, after string, limit int) ([]string, error)
	// Banned is like Names, for the records of any owner with a ban in force.
	Banned(ctx context.Context, prefix, after string, limit int) ([]string, error)
	// Read returns the data of some records, in order, with nil for one that is
	// gone. Package ledger reads the data.
	Read(ctx context.Context, names []string) ([][]byte, error)

	// ScanRecords returns about limit records whose names start with prefix, from a cursor
	// on, and the next cursor. The first cursor is "", and so is the one after the last. Each
	// record that exists throughout a scan comes at least once, in no order. A scan
	// may look at the whole store, and a page may be empty.
	ScanRecords(ctx context.Context, prefix, cursor string, limit int) (records []Record, next string, err error)
	// LoadRecords replaces some records, but leaves out those that have ended.
	LoadRecords(ctx context.Context, records []Record) error
}

// The errors of ScanRecords.
var (
	ErrBadCursor  = errors.New("the cursor is not one from an earlier page")
	ErrCursorLost = errors.New("the store has restarted, failed over or been resharded since the first page; start again")
)

// Record is a record's name and data.
type Record struct {
	Name string
	Data []byte
}

// ReadRecords reads some records, and leaves out those that are gone.
func ReadRecords(ctx context.Context, lister Lister, names []string) ([]Record, error) {
	data, err := lister.Read(ctx, names)
	if err != nil {
		return nil, err
	}
	var records []Record
	for i, name := range names {
		if data[i] != nil {
			records = append(records, Record{Name: name, Data: data[i]})
		}
	}
	return records, nil
}

// listPage is how many names the functions below ask for at once.
const listPage = 1000

// Scan yields the records of a whole scan. After an error it yields no more.
func Scan(ctx context.Context, lister Lister, prefix string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		cursor := ""
		for {
			records, next, err := lister.ScanRecords(ctx, prefix, cursor, listPage)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			cursor = next
		}
	}
}

// Records yields, in order, the records whose names start with prefix and are
// wanted. It reads no other. After an error it yields no more.
func Records(ctx context.Context, lister Lister, prefix string, wanted func(name string) bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		after := ""
		for {
			names, err := lister.Names(ctx, prefix, after, listPage)
			if err != nil {
				yield(Record{}, err)
				return
			}
			records, err := readWanted(ctx, lister, names, wanted)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			if len(names) < listPage {
				return
			}
			after = names[len(names)-1]
		}
	}
}

func readWanted(ctx context.Context, lister Lister, names []string, wanted func(string) bool) ([]Record, error) {
	var chosen []string
	for _, name := range names {
		if wanted(name) {
			chosen = append(chosen, name)
		}
	}
	return ReadRecords(ctx, lister, chosen)
}

// Accounts returns up to limit accounts that have a record in a namespace, each as
// record names spell it. It starts after the account after, or for "" at the first.
// They are in the order of their names followed by "}".
func Accounts(ctx context.Context, lister Lister, namespace, after string, limit int) ([]string, error) {
	prefix := namespace + ":{" + AccountOwner
	var accounts []string
	for len(accounts) < limit {
		cursor := ""
		if after != "" {
			// "~" follows "}", so this passes over the rest of the account's records.
			cursor = prefix + after + "~"
		}
		page := min(limit-len(accounts), listPage)
		names, err := lister.Names(ctx, prefix, cursor, page)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			account := strings.TrimPrefix(Owner(name), AccountOwner)
			if account != after {
				accounts = append(accounts, account)
				after = account
			}
		}
		if len(names) < page {
			break
		}
	}
	return accounts, nil
}

package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxImport is the most records in one call of Import.
const MaxImport = 2000

// List returns a page of about limit records, of one account or of all, and the
// cursor of the next. A page may be empty before the last.
func (d *Directory) List(ctx context.Context, account, cursor string, limit int) (records []*Record, next string, err error) {
	if d.options.Vault == nil {
		return nil, "", ErrNoVault
	}
	if account != "" && cursor == "" {
		index, err := d.options.Vault.Entries(ctx, d.policy.Namespace, accountEntry+account)
		if err != nil || index[0] == "" {
			return nil, "", err
		}
		// A full index may have dropped older keys.
		if ids := strings.Fields(index[0]); len(ids) < indexedPerAccount {
			records, _, err = d.readAll(ctx, ids)
			return slices.DeleteFunc(records, func(r *Record) bool { return r == nil }), "", err
		}
	}
	entries, next, err := d.options.Vault.ListEntries(ctx, d.policy.Namespace, cursor, limit)
	for name, text := range entries {
		r := new(Record)
		if !IsID(name) {
			continue
		}
		if err := json.Unmarshal([]byte(text), r); err != nil {
			return nil, "", fmt.Errorf("the record of key %s is damaged: %w", name, err)
		}
		if account == "" || string(r.Account) == account {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.ID, b.ID)) })
	return records, next, err
}

// Imported is the result of an import. With any problem, nothing was added.
type Imported struct {
	Added     int          `json:"added"`
	Unchanged int          `json:"unchanged"`
	Problems  []RowProblem `json:"problems,omitempty"`
}

// RowProblem is what is wrong with the record at an index.
type RowProblem struct {
	Index  int    `json:"index"`
	Detail string `json:"detail"`
}

// Import adds all of the records that are new, or with dryRun only counts them.
// It never changes a key, so an old export cannot undo a revocation, and an
// import that was cut short can be run again.
func (d *Directory) Import(ctx context.Context, records []Record, dryRun bool) (result Imported, err error) {
	if len(records) == 0 || len(records) > MaxImport {
		return result, InvalidError{fmt.Errorf("one import has from 1 to %d keys", MaxImport)}
	}
	err = d.manage(ctx, func() error {
		added, err := d.sortOut(ctx, slices.Clone(records), &result)
		switch {
		case err != nil || len(result.Problems) > 0 || len(added) == 0:
			return err
		case dryRun:
			return d.options.Vault.CheckDurable(ctx)
		}
		return d.add(ctx, eventAdded, added)
	})
	return result, err
}

// sortOut returns the records that are new.
func (d *Directory) sortOut(ctx context.Context, records []Record, result *Imported) (added []*Record, err error) {
	*result = Imported{}
	ids, faults := make([]string, len(records)), make([]error, len(records))
	for i := range records {
		faults[i] = d.normalize(&records[i])
		ids[i] = records[i].ID
	}
	stored, _, err := d.readAll(ctx, ids)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for i := range records {
		r := &records[i]
		switch {
		case faults[i] != nil:
		case seen[r.ID]:
			faults[i] = errors.New("this key is listed twice")
		case stored[i] == nil:
			r.Created, added = cmp.Or(r.Created, timeText(time.Now())), append(added, r)
		default:
			// A spreadsheet may have dropped the seconds of this, which nothing depends on.
			if r.Created = stored[i].Created; *r == *stored[i] {
				result.Unchanged++
			} else {
				faults[i] = fmt.Errorf("key %s exists with other values (it is %s); an import changes no key", r.ID, stored[i].Status())
			}
		}
		if seen[r.ID] = true; faults[i] != nil {
			result.Problems = append(result.Problems, RowProblem{i, faults[i].Error()})
		}
	}
	if len(result.Problems) == 0 {
		result.Added = len(added)
	}
	return added, nil
}

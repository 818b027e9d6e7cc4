package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
)

// MaxImport is the most records in one call of Import.
const MaxImport = 2000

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
func (m *Manager) Import(ctx context.Context, records []Record, dryRun bool) (result Imported, err error) {
	if len(records) == 0 || len(records) > MaxImport {
		return result, invalid.Errorf("one import has from 1 to %d keys", MaxImport)
	}
	err = m.transact(ctx, func() error {
		var added []books.Key
		added, result, err = m.findNew(ctx, records)
		if err != nil || result.Added == 0 || dryRun {
			return err
		}
		return m.add(ctx, added...)
	})
	return result, err
}

// readRecords returns those of some keys that the books have, by ID.
func (m *Manager) readRecords(ctx context.Context, records []*Record) (map[string]*Record, error) {
	var ids []string
	for _, record := range records {
		if IsID(record.ID) {
			ids = append(ids, record.ID)
		}
	}
	rows, err := m.books.Keys(ctx, ids...)
	stored := map[string]*Record{}
	for _, row := range rows {
		stored[row.ID] = recordOf(row)
	}
	return stored, err
}

// findNew checks records against the policy and the books, and returns the rows of those that are new.
func (m *Manager) findNew(ctx context.Context, given []Record) (added []books.Key, result Imported, err error) {
	records := make([]*Record, len(given))
	problems := make([]error, len(given))
	for i, record := range given {
		// A record with an ID comes from an export, which may be older than the policy.
		rules := refuseUnknownRules
		if record.ID != "" {
			rules = allowUnknownRules
		}
		problems[i] = m.check(&record, rules)
		records[i] = &record
	}
	stored, err := m.readRecords(ctx, records)
	if err != nil {
		return nil, result, err
	}
	seen := map[string]bool{}
	for i, record := range records {
		problem := problems[i]
		switch {
		case problem != nil:
		case seen[record.ID]:
			problem = errors.New("this key is listed twice")
		case stored[record.ID] == nil:
			record.Created = cmp.Or(record.Created, timeText(time.Now()))
			added = append(added, record.Row())
			if given[i].ID == "" {
				problem = m.checkNewOfKey(ctx, record, record.overrides())
			}
		case isSameKey(*record, *stored[record.ID]):
			result.Unchanged++
		default:
			problem = fmt.Errorf("key %s exists with other values (it is %s); an import changes no key",
				record.ID, stored[record.ID].Status())
		}
		seen[record.ID] = true
		if problem != nil {
			result.Problems = append(result.Problems, RowProblem{Index: i, Detail: problem.Error()})
		}
	}
	if len(result.Problems) == 0 {
		result.Added = len(added)
	}
	return added, result, nil
}

// isSameKey ignores Created: a spreadsheet may have dropped its seconds, and nothing depends on it.
func isSameKey(a, b Record) bool {
	a.Created = b.Created
	return a == b
}

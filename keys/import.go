package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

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
		var added []*Record
		added, result, err = m.findNew(ctx, records)
		switch {
		case err != nil || result.Added == 0:
			return err
		case dryRun:
			return m.checkDurable(ctx)
		}
		return m.add(ctx, addedEvent(idsOf(added)), added)
	})
	return result, err
}

func idsOf(records []*Record) []string {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	return ids
}

// findNew checks records against the policy and the vault, and returns copies of those that are new.
func (m *Manager) findNew(ctx context.Context, given []Record) (added []*Record, result Imported, err error) {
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
	stored, err := m.mirror.readRecords(ctx, idsOf(records))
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
		case stored[i] == nil:
			record.Created = cmp.Or(record.Created, timeText(time.Now()))
			added = append(added, record)
			if given[i].ID == "" {
				problem = m.checkNewOfKey(ctx, record, record.overrides())
			}
		case isSameKey(*record, *stored[i]):
			result.Unchanged++
		default:
			problem = fmt.Errorf("key %s exists with other values (it is %s); an import changes no key",
				record.ID, stored[i].Status())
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

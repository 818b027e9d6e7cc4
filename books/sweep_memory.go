package books

// Books in memory are bounded as they are written, since callers could fill them between two sweeps.
// Only tests change the bounds.
var (
	// callsInMemory is how many of the latest calls they keep.
	callsInMemory int64 = 100_000
	// usageRowsInMemory is how many rows of usage they tell apart by what callers write.
	usageRowsInMemory int64 = 200_000
)

// boundCalls deletes the oldest calls of books in memory. latest is the number of the latest record.
func boundCalls(s session, latest int64) error {
	if s.kind != InMemory || latest <= callsInMemory {
		return nil
	}
	_, err := s.exec(`DELETE FROM calls WHERE namespace = $1 AND number <= $2`, latest-callsInMemory)
	if err != nil {
		return err
	}
	_, err = s.exec(`DELETE FROM parents_calls WHERE namespace = $1 AND number <= $2`, latest-callsInMemory)
	return err
}

// boundUsage takes the model and the end user from rows that would be added to full books in
// memory. Their amounts still count. Unlike PostgreSQL, SQLite takes two rows with one key.
func boundUsage(s session, added []*usageRow) error {
	if s.kind != InMemory || len(added) == 0 {
		return nil
	}
	// With no condition SQLite counts pages, not rows. Books in memory have one namespace.
	count, err := scalar[int64](s, `SELECT (SELECT COUNT(*) FROM usage) WHERE $1 <> ''`)
	if count >= usageRowsInMemory {
		for _, row := range added {
			row.model = ""
			row.user = ""
		}
	}
	return err
}

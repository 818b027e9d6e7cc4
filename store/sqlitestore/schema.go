package sqlitestore

import (
	"database/sql"
	"fmt"

	"github.com/plangate/plangate/store/ledger"
)

// migrations take the schema from each version to the next. The file's
// user_version counts those that it has had. The tables entries, events and journal
// only keep what formats 1 and 2 wrote, for the books to copy.
var migrations = []func(*sql.Tx) error{createTables, addSetsBansAndOutbox, addUses, addQueuesAndLogs}

func migrate(tx *sql.Tx) error {
	var version int
	err := tx.QueryRow("PRAGMA user_version").Scan(&version)
	if err != nil {
		return err
	}
	if version > len(migrations) || version < 0 {
		return fmt.Errorf("its schema has version %d, from a later plangate; this one reads up to %d", version, len(migrations))
	}
	for _, migration := range migrations[version:] {
		err = migration(tx)
		if err != nil {
			return err
		}
	}
	_, err = tx.Exec(fmt.Sprintf("PRAGMA user_version = %d", len(migrations)))
	return err
}

func createTables(tx *sql.Tx) error {
	_, err := tx.Exec(`
		CREATE TABLE records (name TEXT PRIMARY KEY, data BLOB NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
		CREATE TABLE notes (name TEXT PRIMARY KEY, data TEXT NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
		CREATE TABLE entries (namespace TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (namespace, name)) WITHOUT ROWID;
		CREATE TABLE events (namespace TEXT, position INTEGER, event TEXT NOT NULL, PRIMARY KEY (namespace, position)) WITHOUT ROWID;`)
	return err
}

func addSetsBansAndOutbox(tx *sql.Tx) error {
	_, err := tx.Exec(`
		CREATE TABLE members (name TEXT, member BLOB, PRIMARY KEY (name, member)) WITHOUT ROWID;
		CREATE TABLE bans (name TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;
		CREATE TABLE outbox (namespace TEXT, id TEXT, event BLOB NOT NULL, due INTEGER NOT NULL, attempts INTEGER NOT NULL, PRIMARY KEY (namespace, id)) WITHOUT ROWID;
		CREATE INDEX outbox_by_due ON outbox (namespace, due, id);
		CREATE TABLE backlogs (namespace TEXT PRIMARY KEY, waiting INTEGER NOT NULL, dropped INTEGER NOT NULL) WITHOUT ROWID;
		CREATE TABLE journal (namespace TEXT, id TEXT, subject TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (namespace, id));
		CREATE INDEX journal_by_subject ON journal (namespace, subject, id);
		CREATE TRIGGER record_deleted AFTER DELETE ON records BEGIN
			DELETE FROM members WHERE name = old.name;
			DELETE FROM bans WHERE name = old.name;
		END;
		CREATE TRIGGER event_added AFTER INSERT ON outbox BEGIN
			INSERT INTO backlogs VALUES (new.namespace, 1, 0) ON CONFLICT DO UPDATE SET waiting = waiting + 1;
		END;
		CREATE TRIGGER event_deleted AFTER DELETE ON outbox BEGIN
			UPDATE backlogs SET waiting = waiting - 1 WHERE namespace = old.namespace;
		END;`)
	if err != nil {
		return err
	}
	return listEarlierBans(tx)
}

// addQueuesAndLogs moves the events of the table outbox to the store.EventQueue.
func addQueuesAndLogs(tx *sql.Tx) error {
	_, err := tx.Exec(`
		CREATE TABLE logs (name TEXT, position INTEGER, entry TEXT NOT NULL, PRIMARY KEY (name, position)) WITHOUT ROWID;
		CREATE TABLE items (namespace TEXT, queue TEXT, id TEXT, text BLOB NOT NULL, due INTEGER NOT NULL, attempts INTEGER NOT NULL, PRIMARY KEY (namespace, queue, id));
		CREATE INDEX items_by_due ON items (namespace, queue, due, id);
		CREATE TABLE queues (namespace TEXT, queue TEXT, waiting INTEGER NOT NULL, dropped INTEGER NOT NULL, PRIMARY KEY (namespace, queue)) WITHOUT ROWID;
		INSERT INTO items SELECT namespace, 'events', id, event, due, attempts FROM outbox;
		INSERT INTO queues SELECT namespace, 'events', waiting, dropped FROM backlogs;
		DROP TABLE outbox;
		DROP TABLE backlogs;
		CREATE TRIGGER item_added AFTER INSERT ON items BEGIN
			INSERT INTO queues VALUES (new.namespace, new.queue, 1, 0) ON CONFLICT DO UPDATE SET waiting = waiting + 1;
		END;
		CREATE TRIGGER item_deleted AFTER DELETE ON items BEGIN
			UPDATE queues SET waiting = waiting - 1 WHERE namespace = old.namespace AND queue = old.queue;
		END;`)
	return err
}

// listEarlierBans fills the table of bans from the records.
func listEarlierBans(tx *sql.Tx) error {
	rows, err := tx.Query("SELECT name, data FROM records")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		var data []byte
		err = rows.Scan(&name, &data)
		if err != nil {
			return err
		}
		until := ledger.BannedUntil(data)
		if until == 0 {
			continue
		}
		_, err = tx.Exec(putBan, name, until)
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

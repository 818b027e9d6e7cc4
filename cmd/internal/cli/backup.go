package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/backup"
)

type backupCommands struct {
	Backup  backupCommand  `cmd:"" help:"Write all that the store and the books hold to a file, while they serve."`
	Restore restoreCommand `cmd:"" help:"Load a backup into an empty store and empty books, of any kind."`
}

type backupCommand struct {
	File string `arg:"" help:"The file to write. One that exists is replaced once the backup is whole."`
	adminFlags
}

const runningCopyMisses = "The server went on serving, so the copy may lack what changed after it began. " +
	"It has no requests in flight, undelivered notifications or cached lookups."

func (backupCommand) Help() string {
	return `It has the keys, accounts, tokens, credit, counters, bans, calls, daily usage and audit trail. The books are as they stood at one moment. Keep it as private as they are.

  plangate backup plangate.backup`
}

func (cmd *backupCommand) Run(c *console) error {
	existing, err := os.Stat(cmd.File)
	if cmd.File == "-" || err == nil && !existing.Mode().IsRegular() {
		return usageError{fmt.Errorf("%s cannot be replaced by a backup; name a plain file", cmd.File)}
	}
	// Only its owner can read the file, and it gets its name only when it is whole.
	file, err := os.CreateTemp(filepath.Dir(cmd.File), filepath.Base(cmd.File)+".*.partial")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", cmd.File, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	counts, err := cmd.copyTo(c, file)
	if err != nil {
		return err
	}
	err = file.Sync()
	if err != nil {
		return err
	}
	err = os.Rename(file.Name(), cmd.File)
	if err != nil {
		return err
	}
	return printCounts(c, cmd.JSON, counts, fmt.Sprintf("Wrote %v to %s.\n%s", counts, cmd.File, runningCopyMisses))
}

func (cmd *backupCommand) copyTo(c *console, file io.Writer) (backup.Counts, error) {
	writer, err := backup.NewWriter(file, time.Now())
	if err != nil {
		return nil, err
	}
	report := progress(c, "Copied", "items", 0)
	err = eachPage(c, &cmd.adminFlags, admin.ListBackup, admin.Paging{}, func(items []backup.Item) error {
		report(int(writer.Counts.Total()))
		return writer.Write(items)
	})
	if err != nil {
		return nil, err
	}
	return writer.Counts, writer.Close()
}

// printCounts ends a backup or a restore.
func printCounts(c *console, asJSON bool, counts backup.Counts, sentence string) error {
	if counts[backup.Unreadable] > 0 {
		warn(c, fmt.Sprintf("%d records are damaged or from a later version; a backup keeps them, and a restore leaves them out",
			counts[backup.Unreadable]))
	}
	if asJSON {
		return printJSON(c, counts)
	}
	c.printf("%s\n", sentence)
	return nil
}

package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/backup"
)

type restoreCommand struct {
	File string `arg:"" help:"A file that plangate backup wrote."`
	adminFlags
}

func (restoreCommand) Help() string {
	return `Start a server on the new store and books, with the same namespace, and restore before it takes requests. The whole file is checked first, so a cut or damaged one changes nothing.

  plangate restore plangate.backup`
}

// A request has at most restoreItems items, and ends with the one that passes restoreBytes.
const (
	restoreItems = 1000
	restoreBytes = 256 << 10
)

func (cmd *restoreCommand) Run(c *console) error {
	file, err := os.Open(cmd.File)
	if err != nil {
		return err
	}
	defer file.Close()
	contents, err := backup.Verify(file)
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was changed", cmd.File, err)
	}
	_, err = file.Seek(0, io.SeekStart)
	if err != nil {
		return fmt.Errorf("a backup is read twice, so it must be a plain file: %w", err)
	}
	begun, err := call(c, &cmd.adminFlags, admin.BeginRestore, contents)
	if err != nil {
		return err
	}
	warn(c, begun.Warning)
	err = cmd.send(c, file, contents)
	if err != nil {
		return fmt.Errorf("%w; the server has part of the backup, and the same command finishes the restore", err)
	}
	sentence := fmt.Sprintf("Restored %v, as of %s.", contents.Counts, contents.Began.Format(time.RFC3339))
	return printCounts(c, cmd.JSON, contents.Counts, sentence)
}

// send posts all items, and ends the restore.
func (cmd *restoreCommand) send(c *console, file io.Reader, contents backup.Contents) error {
	request := admin.RestoredItems{Restore: admin.Restore{ID: contents.ID}}
	report := progress(c, "Restored", "items", int(contents.Counts.Total()))
	var sent, size int
	flush := func() error {
		loaded, err := call(c, &cmd.adminFlags, admin.RestoreItems, request)
		warn(c, loaded.Warning)
		sent += len(request.Items)
		request.Items = request.Items[:0]
		size = 0
		report(sent)
		return err
	}
	_, err := backup.Read(file, func(item backup.Item) error {
		request.Items = append(request.Items, item)
		size += len(item.Name) + len(item.Data)
		if len(request.Items) < restoreItems && size < restoreBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	err = flush()
	if err != nil {
		return err
	}
	_, err = call(c, &cmd.adminFlags, admin.EndRestore, request.Restore)
	return err
}

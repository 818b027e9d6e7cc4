package cli

import (
	"errors"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate/operator"
)

type booksCommands struct {
	Check booksCheck `cmd:"" help:"Compare the store's balances and long limits with the books. The exit status is 1 if they differ."`
}

type booksCheck struct{ adminFlags }

func (booksCheck) Help() string {
	return `The books are right. The server repairs what differs within a few seconds, so a second check should pass.`
}

func (cmd *booksCheck) Run(c *console) error {
	all := operator.Comparison{Differences: []operator.Difference{}}
	var paging admin.Paging
	for cursor, isLast := "", false; !isLast; isLast = cursor == "" {
		paging.StartAt(cursor)
		page, err := call(c, &cmd.adminFlags, admin.CheckBooks, paging)
		if err != nil {
			return err
		}
		all.Differences = append(all.Differences, page.Differences...)
		all.Checked += page.Checked
		all.Busy += page.Busy
		cursor = page.Next
	}
	err := cmd.print(c, all)
	if err == nil && len(all.Differences) > 0 {
		return errors.New("the store differs from the books")
	}
	return err
}

func (cmd *booksCheck) print(c *console, all operator.Comparison) error {
	if cmd.JSON {
		return printJSON(c, all)
	}
	if len(all.Differences) > 0 {
		return writeTable(c, all.Differences, "ACCOUNT\tRECORD\tWHAT\tSTORE\tBOOKS", func(d operator.Difference) []string {
			return []string{d.Account, d.Record, d.What, d.Store.String(), d.Books.String()}
		})
	}
	c.printf("The store and the books agree on %d records.\n", all.Checked)
	if all.Busy > 0 {
		c.printf("%d were in use, and are known only not to be short of the books.\n", all.Busy)
	}
	return nil
}

package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
)

type accountsShow struct {
	accountArgument
	adminFlags
}

func (cmd *accountsShow) Run(c *console) error {
	page, err := call(c, &cmd.adminFlags, admin.ShowAccount, admin.OneAccount{Account: string(cmd.Account)})
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, page)
	}
	printRecord(c, page.Record)
	if len(page.Children) > 0 {
		c.printf("%-11s%s\n", "children", strings.Join(page.Children, ", "))
	}
	if page.Usage != nil {
		printLimits(c, page.Usage.Limits)
		printSlots(c, page.Usage.Slots)
	}
	printKeys(c, page.Keys)
	printSection(c, page.Credit, balanceHeading, balanceCells)
	printSection(c, page.Bans, banHeading, banCells)
	printSection(c, page.Obstacles, "REFUSED NOW WITH\tKEYS\tWHY", func(o gate.Obstacle) []string {
		return []string{fmt.Sprint(o.Status, " ", o.Reason), cmp.Or(strings.Join(o.KeyIDs, ","), "all"), o.Detail}
	})
	printSection(c, page.Refusals, "LAST REFUSED\tTIMES\tSTATUS\tKEY\tWHY", func(r operator.Refusal) []string {
		return []string{r.At.Format(time.RFC3339), fmt.Sprint(r.Count), fmt.Sprint(r.Status), r.KeyID, r.Detail}
	})
	warn(c, page.Warnings...)
	return nil
}

func printKeys(c *console, keys []operator.AccountKey) {
	printSection(c, keys, "KEY\tSOURCE\tSTATUS\tOWN PLAN\tNAME\tCAP\tALLOW", func(key operator.AccountKey) []string {
		return []string{key.ID, key.Source, key.Status, key.Plan, key.Name, oneLine(key.Cap), oneLine(key.Allow)}
	})
	for _, key := range keys {
		if len(key.OwnLimits) > 0 {
			c.printf("\nOnly for key %s:", key.ID)
			printLimits(c, key.OwnLimits)
		}
		if key.Warning != "" {
			warn(c, fmt.Sprintf("key %s: %s", key.ID, key.Warning))
		}
	}
}

package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
)

type subjectFlags struct {
	Account string `xor:"subject" placeholder:"NAME" help:"An account."`
	Address string `xor:"subject" placeholder:"IP" help:"A caller without a key."`
}

func (f subjectFlags) name() string { return cmp.Or(f.Account, f.Address) }

func (f subjectFlags) subject() (gate.Subject, error) {
	if f.name() == "" {
		return gate.Subject{}, usageError{errors.New("name a caller with --account or --address")}
	}
	return gate.Subject(f), nil
}

type resetCommand struct {
	subjectFlags
	adminFlags
}

func (resetCommand) Help() string {
	return "It clears the caller's own counters under the plan and every rule, and frees their slots. Bans, credit and daily usage stay."
}

func (cmd *resetCommand) Run(c *console) error {
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	return change(c, &cmd.adminFlags, admin.Reset, subject, "Cleared the counters and slots of "+cmd.name()+".")
}

type bansCommands struct {
	List bansList `cmd:"" help:"List the bans in force."`
	Add  bansAdd  `cmd:"" help:"Ban a caller on every path that is not exempt."`
	Lift bansLift `cmd:"" help:"End a caller's bans and backoff, and forget their offences."`
}

type bansList struct {
	subjectFlags
	adminFlags
}

func (cmd *bansList) Run(c *console) error {
	bans, err := getAll(c, &cmd.adminFlags, admin.ListBans, admin.BanQuery{Subject: gate.Subject(cmd.subjectFlags)})
	if err != nil {
		return err
	}
	return printTable(c, &cmd.adminFlags, bans, banHeading, banCells)
}

const banHeading = "CALLER\tON\tUNTIL\tCAUSE\tSINCE"

func banCells(ban operator.Ban) []string {
	var since string
	if !ban.Since.IsZero() {
		since = ban.Since.Format(time.RFC3339)
	}
	return []string{cmp.Or(ban.Account, ban.Address), cmp.Or(ban.Rule, "every path"), ban.Until.Format(time.RFC3339), ban.Cause, since}
}

type bansAdd struct {
	subjectFlags
	For string `required:"" placeholder:"TIME" help:"How long, such as 2h or 7d."`
	adminFlags
}

func (bansAdd) Help() string {
	return `Banning an address refuses its requests without a key; the policy's block refuses all of them. A longer ban that is in force stays.

  plangate bans add --account acme --for 2h`
}

func (cmd *bansAdd) Run(c *console) error {
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	banned, err := call(c, &cmd.adminFlags, admin.AddBan, admin.NewBan{Subject: subject, For: cmd.For})
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, banned)
	}
	c.printf("%s is banned until %s.\n", cmd.name(), banned.Until.Format(time.RFC3339))
	warn(c, banned.Warning)
	return nil
}

type bansLift struct {
	subjectFlags
	adminFlags
}

func (cmd *bansLift) Run(c *console) error {
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	return change(c, &cmd.adminFlags, admin.LiftBans, subject, cmd.name()+" is not banned now.")
}

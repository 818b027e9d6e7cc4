package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/audit"
)

type tokensCommands struct {
	Create tokensCreate `cmd:"" help:"Make a named admin token, and show it once."`
	List   tokensList   `cmd:"" help:"List the named tokens."`
	Revoke tokensRevoke `cmd:"" help:"End a token, on every replica within a second."`
}

type tokensCreate struct {
	Name string      `required:"" placeholder:"NAME" help:"Who holds it. The audit trail shows this name."`
	Role access.Role `required:"" placeholder:"ROLE" help:"read, support, billing, check or admin."`
	adminFlags
}

func (tokensCreate) Help() string {
	return `read changes nothing. support may also reset, ban, unban and give a raise that ends, but not where a limit stands for money. billing may only add credit and read usage. check may only decide and settle. admin does all.

  plangate tokens create --name help-desk --role support`
}

func (cmd *tokensCreate) Run(c *console) error {
	token, err := call(c, &cmd.adminFlags, admin.CreateToken, access.Holder{Name: cmd.Name, Role: cmd.Role})
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, token)
	}
	c.printf("Token %s has the role %s.\n", token.Name, token.Role)
	printSecret(c, token.Secret)
	return nil
}

func printSecret(c *console, secret string) {
	c.printf("\n  %s\n\nCopy it now: it is not stored, and cannot be shown again.\n", secret)
}

type tokensList struct{ adminFlags }

func (cmd *tokensList) Run(c *console) error {
	tokens, err := call(c, &cmd.adminFlags, admin.ListTokens, struct{}{})
	if err != nil {
		return err
	}
	return printTable(c, &cmd.adminFlags, tokens.Items, "NAME\tROLE\tCREATED\tSTATUS", func(t admin.Token) []string {
		status := "active"
		if !t.Revoked.IsZero() {
			status = "revoked " + t.Revoked.Format(time.RFC3339)
		}
		return []string{t.Name, string(t.Role), t.Created.Format(time.RFC3339), status}
	})
}

type tokensRevoke struct {
	Token string `arg:"" optional:"" name:"name" help:"The token's name."`
	Name  string `hidden:"" help:"The same, as tokens create takes it."`
	adminFlags
}

func (cmd *tokensRevoke) Run(c *console) error {
	name := cmp.Or(cmd.Token, cmd.Name)
	if name == "" {
		return usageError{errors.New("name the token to revoke; tokens list shows them")}
	}
	token, err := call(c, &cmd.adminFlags, admin.RevokeToken, admin.TokenName{Name: name})
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, token)
	}
	c.printf("Token %s is revoked.\n", token.Name)
	return nil
}

type auditCommand struct {
	Account string `placeholder:"NAME" help:"Only the changes to this account and its keys."`
	Last    int    `default:"100" placeholder:"N" help:"How many changes to show; 0 shows all (default: ${default})."`
	adminFlags
}

func (cmd *auditCommand) Run(c *console) error {
	entries := []audit.Entry{}
	err := eachPage(c, &cmd.adminFlags, admin.ListAudit, admin.PageQuery{Account: cmd.Account}, func(page []audit.Entry) error {
		entries = append(entries, page...)
		if cmd.Last > 0 && len(entries) >= cmd.Last {
			entries = entries[:cmd.Last]
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return printTable(c, &cmd.adminFlags, entries, "AT\tWHO\tACTION\tOF\tCHANGE", func(e audit.Entry) []string {
		target := strings.TrimSpace(e.Account + e.Address + " " + e.KeyID)
		return []string{e.At.Format(time.RFC3339), e.Who, e.Action, target, describeChange(e)}
	})
}

// errEnough ends a walk through a list early.
var errEnough = errors.New("enough items")

// namingFields say which balance, counter or token an entry is about, so they show though they do not change.
var namingFields = []string{"meter", "descriptor", "name"}

// describeChange shows the fields that differ, or both values whole if they are not objects.
func describeChange(entry audit.Entry) string {
	before, beforeIsObject := fieldsOf(entry.Old)
	after, afterIsObject := fieldsOf(entry.New)
	if !beforeIsObject || !afterIsObject {
		return describeValues(entry.Old, entry.New)
	}
	both := map[string]json.RawMessage{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		switch {
		case !bytes.Equal(before[name], after[name]):
			changes = append(changes, name+": "+describeValues(before[name], after[name]))
		case slices.Contains(namingFields, name):
			changes = slices.Insert(changes, 0, name+": "+string(after[name]))
		}
	}
	return strings.Join(changes, "; ")
}

// fieldsOf takes an absent value for an empty object.
func fieldsOf(value json.RawMessage) (fields map[string]json.RawMessage, isObject bool) {
	if value == nil {
		return nil, true
	}
	err := json.Unmarshal(value, &fields)
	return fields, err == nil
}

func describeValues(before, after json.RawMessage) string {
	if before == nil {
		return string(after)
	}
	return fmt.Sprintf("%s → %s", before, cmp.Or(string(after), "none"))
}

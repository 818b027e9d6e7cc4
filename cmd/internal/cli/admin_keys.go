package cli

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/keys"
)

type keysCommands struct {
	Create  keysCreate  `cmd:"" help:"Make a key, and show it once."`
	List    keysList    `cmd:"" help:"List the managed keys."`
	Rotate  keysRotate  `cmd:"" help:"Replace a key, on the same quota; the old one works a while longer."`
	Revoke  keysRevoke  `cmd:"" help:"End a key for good."`
	SetPlan keysSetPlan `cmd:"" help:"Move a key to another plan; its usage stays."`
	Edit    keysEdit    `cmd:"" help:"Change a key's expiry, limits, cap, allow, billing date or name."`
	Forget  keysForget  `cmd:"" help:"Make every replica ask the lookup again."`
	Hash    keysHash    `cmd:"" help:"Print a key's sha256, to list it in a policy without its text."`
	Import  keysImport  `cmd:"" help:"Add keys from JSON Lines or CSV."`
	Export  keysExport  `cmd:"" help:"Write every managed key, as a digest, to JSON Lines or CSV."`
}

type keysCreate struct {
	Plan    keys.Text `required:"" placeholder:"NAME" help:"A plan of the policy."`
	Account keys.Text `required:"" placeholder:"NAME" help:"Keys of one account share its counters."`
	Name    keys.Text `placeholder:"TEXT" help:"A label for people."`
	Limits  []string  `placeholder:"RATE" help:"Limits that replace the plan's of the same period."`
	Rules   keys.Text `placeholder:"YAML" help:"The same for rules, such as '{search: 5/min}'."`
	Cap     string    `placeholder:"RATE,..." help:"A further limit with a counter of its own: 3/min, or money as in 30.00/month."`
	Allow   keys.Text `placeholder:"YAML" help:"What it may call, such as '{models: [small*], origins: https://app.example}'."`
	Expires keys.Text `placeholder:"DATE" help:"When it stops working: 2028-01-31, or 2028-01-31T12:00:00Z."`
	Renews  keys.Text `placeholder:"DATE" help:"A billing date; monthly and yearly quotas renew on its day."`
	adminFlags
}

func (keysCreate) Help() string {
	return `The server needs Redis or SQLite, and keeps only the key's digest.

  plangate keys create --plan pro --account acme --name "CI jobs"`
}

func (cmd *keysCreate) Run(c *console) error {
	answer := keys.Answer{
		Plan: cmd.Plan, Account: cmd.Account, Limits: limitList(cmd.Limits), Rules: cmd.Rules,
		Cap: capList(cmd.Cap), Allow: cmd.Allow, Expires: cmd.Expires, Renews: cmd.Renews,
	}
	return changeKey(c, &cmd.adminFlags, admin.CreateKey, admin.NewKey{Name: cmd.Name, Answer: answer})
}

// limitList joins rates into a YAML list. What is a list already stays as it is.
func limitList(rates []string) keys.Text {
	joined := strings.TrimSpace(strings.Join(rates, ","))
	if joined == "" || strings.HasPrefix(joined, "[") {
		return keys.Text(joined)
	}
	return keys.Text("[" + joined + "]")
}

// changedLimits is limitList for a flag that is nil unless it was given.
func changedLimits(rates *string) *keys.Text {
	if rates == nil {
		return nil
	}
	return new(limitList([]string{*rates}))
}

// capList leaves a single rate as it was typed, and makes a YAML list of several.
func capList(rates string) keys.Text {
	if !strings.Contains(rates, ",") {
		return keys.Text(strings.TrimSpace(rates))
	}
	return limitList([]string{rates})
}

// restrictionFlags change the cap and the allow of a key or an account.
type restrictionFlags struct {
	Cap   *string    `placeholder:"RATE,..." help:"A further limit with a counter of its own: 3/min, or money as in 30.00/month."`
	Allow *keys.Text `placeholder:"YAML" help:"What it may call, such as '{models: [small*], origins: https://app.example}'."`
}

// changedCap is nil unless the flag was given.
func (f restrictionFlags) changedCap() *keys.Text {
	if f.Cap == nil {
		return nil
	}
	return new(capList(*f.Cap))
}

// oneLine keeps text that was typed on several lines within one cell of a table.
func oneLine[T ~string](text T) string { return strings.Join(strings.Fields(string(text)), " ") }

// changeKey posts a change, and prints the key that results.
func changeKey[In any](c *console, f *adminFlags, route admin.Route[In, admin.Key], in In) error {
	key, err := call(c, f, route, in)
	switch {
	case err != nil:
		return err
	case f.JSON:
		return printJSON(c, key)
	}
	c.printf("Key %s of account %s is %s, on plan %s.\n", key.ID, key.Account, key.Status, planOf(key))
	if key.Cap != "" {
		c.printf("Its cap is %s.\n", oneLine(key.Cap))
	}
	if key.Allow != "" {
		c.printf("It is allowed only %s.\n", oneLine(key.Allow))
	}
	if key.Expires != "" && key.Status == "active" {
		c.printf("It expires at %s.\n", key.Expires)
	}
	if key.Key != "" {
		printSecret(c, key.Key)
	}
	if key.Successor != "" && key.Status == "active" {
		c.printf("Its successor, %s, is not changed.\n", key.Successor)
	}
	warn(c, key.Fault)
	warn(c, key.Warnings...)
	return nil
}

// planOf names the plan that a key really gets.
func planOf(key admin.Key) string {
	if key.AccountPlan == "" || key.AccountPlan == string(key.Plan) {
		return string(key.Plan)
	}
	return fmt.Sprintf("%s (the account's; its own is %s)", key.AccountPlan, key.Plan)
}

type keysList struct {
	Account string `placeholder:"NAME" help:"Only this account's."`
	Search  string `placeholder:"TEXT" help:"Part of the key's account, name or id, in any letter case."`
	Plan    string `placeholder:"NAME" help:"Only those whose own plan this is."`
	Status  string `placeholder:"STATUS" help:"Only those that are active, expired or revoked."`
	adminFlags
}

func (cmd *keysList) Run(c *console) error {
	query := admin.KeyQuery{PageQuery: admin.PageQuery{Account: cmd.Account}, Search: cmd.Search, Plan: cmd.Plan, Status: cmd.Status}
	all, err := getAll(c, &cmd.adminFlags, admin.SearchKeys, query)
	if err != nil {
		return err
	}
	return printTable(c, &cmd.adminFlags, all, "ID\tACCOUNT\tPLAN\tSTATUS\tEXPIRES\tNAME\tCAP\tALLOW", func(k admin.Key) []string {
		if k.Fault != "" {
			fmt.Fprintf(c.err, "warning: key %s: %s\n", k.ID, k.Fault)
		}
		return []string{
			k.ID, string(k.Account), planOf(k), k.Status, cmp.Or(string(k.Expires), "never"), string(k.Name), oneLine(k.Cap), oneLine(k.Allow),
		}
	})
}

type keyArgument struct {
	ID string `arg:"" help:"The key's id, as keys list shows it."`
}

// id refuses any other argument, as a key that is given by mistake must not get into a URL.
func (a keyArgument) id() (admin.KeyID, error) {
	if id := strings.ToLower(a.ID); keys.IsID(id) {
		return admin.KeyID{ID: id}, nil
	}
	return admin.KeyID{}, usageError{errors.New("a key's id is 16 hexadecimal digits; keys list shows it, and so does keys hash --json")}
}

type keysRotate struct {
	keyArgument
	Grace string `default:"1d" placeholder:"TIME" help:"How long the old key still works; 0 ends it now (default: ${default})."`
	restrictionFlags
	adminFlags
}

func (keysRotate) Help() string {
	return `The new key has the old one's cap and allow, unless you give others. What the cap has counted stays.`
}

func (cmd *keysRotate) Run(c *console) error {
	id, err := cmd.id()
	if err != nil {
		return err
	}
	rotation := admin.Rotation{KeyID: id, Grace: cmd.Grace, Cap: cmd.changedCap(), Allow: cmd.Allow}
	err = changeKey(c, &cmd.adminFlags, admin.RotateKey, rotation)
	if err == nil && !cmd.JSON {
		c.printf("Key %s ends after its grace of %s, unless it expires sooner.\n", cmd.ID, cmd.Grace)
	}
	return err
}

type keysRevoke struct {
	keyArgument
	adminFlags
}

func (cmd *keysRevoke) Run(c *console) error {
	id, err := cmd.id()
	if err != nil {
		return err
	}
	return changeKey(c, &cmd.adminFlags, admin.RevokeKey, id)
}

type keysSetPlan struct {
	keyArgument
	Plan keys.Text `arg:"" help:"A plan of the policy."`
	adminFlags
}

func (cmd *keysSetPlan) Run(c *console) error {
	id, err := cmd.id()
	if err != nil {
		return err
	}
	return changeKey(c, &cmd.adminFlags, admin.SetKeyPlan, admin.PlanChange{KeyID: id, Plan: cmd.Plan})
}

type keysEdit struct {
	keyArgument
	Name    *keys.Text `placeholder:"TEXT" help:"A label for people."`
	Limits  *string    `placeholder:"RATE,..." help:"Limits that replace the plan's of the same period."`
	Rules   *keys.Text `placeholder:"YAML" help:"The same for rules, such as '{search: 5/min}'."`
	Expires *keys.Text `placeholder:"DATE" help:"When it stops working."`
	Renews  *keys.Text `placeholder:"DATE" help:"A billing date."`
	restrictionFlags
	adminFlags
}

func (keysEdit) Help() string {
	return `An empty value clears a field. The key itself and its usage stay.

  plangate keys edit 5d1c0f7a9b3e2468 --expires 2028-03-01
  plangate keys edit 5d1c0f7a9b3e2468 --expires= --limits 50/s,90000/day`
}

func (cmd *keysEdit) Run(c *console) error {
	id, err := cmd.id()
	if err != nil {
		return err
	}
	edit := keys.Edit{
		Name: cmd.Name, Limits: changedLimits(cmd.Limits), Rules: cmd.Rules,
		Cap: cmd.changedCap(), Allow: cmd.Allow, Expires: cmd.Expires, Renews: cmd.Renews,
	}
	return changeKey(c, &cmd.adminFlags, admin.EditKey, admin.KeyEdit{KeyID: id, Edit: edit})
}

type keysForget struct {
	ID      string `arg:"" optional:"" help:"A key's id, as in x-plangate-key-id."`
	Key     string `placeholder:"KEY" help:"The key itself; only its id is sent."`
	Account string `placeholder:"NAME" help:"All of an account's keys."`
	All     bool   `help:"Every key."`
	adminFlags
}

func (keysForget) Help() string {
	return `Run it when a plan changes or a key ends at the source, to have that within a second. While the source is down, a forgotten key gets 503.

  plangate keys forget --account acme`
}

func (cmd *keysForget) Run(c *console) error {
	what := keys.Forgetting{ID: strings.ToLower(cmd.ID), Account: cmd.Account, All: cmd.All}
	if cmd.Key != "" && what.ID == "" {
		what.ID = keys.ID(sha256.Sum256([]byte(strings.TrimSpace(cmd.Key))))
	}
	if what == (keys.Forgetting{}) {
		return usageError{errors.New("name a key's id, --key, --account or --all")}
	}
	return change(c, &cmd.adminFlags, admin.ForgetKeys, what, "Every replica will ask the lookup again.")
}

type keysHash struct {
	Key string `arg:"" optional:"" help:"The key. Without it, standard input is read, which keeps it out of your shell's history."`
	jsonFlag
}

func (cmd *keysHash) Run(c *console) error {
	if cmd.Key == "" {
		input, err := io.ReadAll(io.LimitReader(c.in, 1<<16))
		if err != nil {
			return err
		}
		cmd.Key = strings.TrimPrefix(string(input), "\ufeff")
	}
	cmd.Key = strings.TrimSpace(cmd.Key)
	if !keytext.IsWellFormed(cmd.Key) {
		return keytext.ErrMalformed
	}
	digest := sha256.Sum256([]byte(cmd.Key))
	if cmd.JSON {
		return printJSON(c, map[string]string{"id": keys.ID(digest), "sha256": fmt.Sprintf("%x", digest)})
	}
	c.printf("%x\n", digest)
	return nil
}

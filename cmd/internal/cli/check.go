package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/plangate/plangate/cmd/internal/descriptorservice"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

type checkCommand struct {
	File string `arg:"" optional:"" help:"The policy, in place of --policy."`
	policyFlag
	descriptorservice.FileFlags
	jsonFlag
}

func (checkCommand) Help() string {
	return "It lists every fault at once, with file and line, and exits with 1 if there is any. " +
		`It also warns of what can never pass or match. It prints no key of a policy.

With --descriptors it also checks envoyproxy/ratelimit's files, and needs no policy.

  plangate check --policy shop.yaml
  plangate check --descriptors /srv/ratelimit/config`
}

// checkResult is the JSON that check prints.
type checkResult struct {
	Valid    bool           `json:"valid"`
	Problems plans.Problems `json:"problems,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	// Policy is nil where there are only descriptor files.
	*view.Policy
	Domains []descriptors.DomainView `json:"domains,omitempty"`
}

func (cmd *checkCommand) Run(c *console) error {
	cmd.Policy = cmp.Or(cmd.File, cmd.Policy)
	result, err := cmd.check()
	switch {
	case err != nil:
		return err
	case !result.Valid && cmd.JSON:
		return errors.Join(result.Problems, printJSON(c, checkResult{Problems: result.Problems}))
	case !result.Valid:
		return result.Problems
	case cmd.JSON:
		return printJSON(c, result)
	}
	if result.Policy != nil {
		printPolicy(c, result.Policy)
	}
	printDomains(c, result.Domains)
	for _, warning := range result.Warnings {
		c.printf("warning: %s\n", warning)
	}
	if result.Policy != nil {
		c.printf("The policy is valid.\n")
	}
	if result.Domains != nil {
		c.printf("The descriptor files are valid.\n")
	}
	return nil
}

// check collects the problems of all the files. Its error is for a file that cannot be read.
func (cmd *checkCommand) check() (checkResult, error) {
	var result checkResult
	for _, checkFiles := range []func(*checkResult) error{cmd.checkPolicy, cmd.checkDescriptors} {
		err := checkFiles(&result)
		var problems plans.Problems
		if err != nil && !errors.As(err, &problems) {
			return result, err
		}
		result.Problems = append(result.Problems, problems...)
	}
	result.Valid = len(result.Problems) == 0
	return result, nil
}

func (cmd *checkCommand) checkPolicy(result *checkResult) error {
	_, err := os.Stat(cmd.Policy)
	if errors.Is(err, fs.ErrNotExist) && cmd.StandInFor(cmd.Policy) {
		return nil
	}
	policy, err := cmd.load()
	if err != nil {
		return err
	}
	result.Policy = new(view.OfPolicy(policy))
	result.Warnings = policy.Warnings()
	return nil
}

func (cmd *checkCommand) checkDescriptors(result *checkResult) error {
	if cmd.Descriptors == "" {
		return nil
	}
	config, err := cmd.LoadDescriptors(result.Policy != nil)
	if err != nil {
		return err
	}
	result.Domains = config.View()
	result.Warnings = append(result.Warnings, config.Warnings...)
	return nil
}

func printDomains(c *console, domains []descriptors.DomainView) {
	for _, domain := range domains {
		c.printf("domain %s\n", domain.Domain)
		for _, rule := range domain.Rules {
			var parts []string
			for _, limit := range rule.Limits {
				parts = append(parts, limit.String())
			}
			if parts == nil {
				parts = []string{"unlimited"}
			}
			c.printf("  %s: %s\n", strings.Join(rule.Entries, ", "), strings.Join(append(parts, rule.Effects...), "; "))
		}
		c.printf("\n")
	}
}

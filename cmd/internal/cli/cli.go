// Package cli is plangate's command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/alecthomas/kong"

	"github.com/plangate/plangate/plans"
)

const description = `Sell and protect an API behind Envoy. plangate maps each request's API key, or its client address, to a plan, and decides all of its limits at once.

To start:

  plangate init                                    write plangate.yaml
  plangate serve                                   answer Envoy on 127.0.0.1:8081
  plangate envoy --upstream HOST:PORT >envoy.yaml  then run: envoy -c envoy.yaml

Under the name ratelimit, it takes the place of envoyproxy/ratelimit, and reads that service's variables.

Every flag has a PLANGATE_ variable. The exit status is 0 when done, 1 on failure and 2 for wrong usage.`

// variablePrefix starts the name of each flag's environment variable.
const variablePrefix = "PLANGATE"

// The exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Answer Envoy's ext_authz and rate limit calls."`
	Init    initCommand    `cmd:"" help:"Write a starter policy: 1000 requests a minute for each address."`
	Check   checkCommand   `cmd:"" help:"Validate a policy, and print it as it was understood."`
	Explain explainCommand `cmd:"" help:"Show how a request would be decided, without charging it."`
	Replay  replayCommand  `cmd:"" help:"Run access logs through a draft policy, and say who would be refused."`
	Envoy   envoyCommand   `cmd:"" help:"Print an Envoy config that puts the policy in front of an API."`
	Prices  pricesCommand  `cmd:"" help:"Import the prices of language models."`
	Probe   probeCommand   `cmd:"" help:"Send a request to your gateway, and say whether plangate decided it."`

	adminCommands
	backupCommands
	packagingCommands
}

// console is what a command runs with.
type console struct {
	ctx      context.Context
	in       io.Reader
	out, err io.Writer
}

// usageError is a mistake on the command line that the parser cannot see.
type usageError struct{ error }

// Model describes every command and flag, for the tables in the docs.
func Model() *kong.Application { return newParser().Model }

func newParser(options ...kong.Option) *kong.Kong {
	return kong.Must(new(commands), append(options,
		kong.Name("plangate"),
		kong.Description(description),
		kong.DefaultEnvars(variablePrefix),
		emptyValues,
		textFlags,
		textPointerFlags,
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 100}))...)
}

// Run runs a command line, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	helped := false
	parser := newParser(
		kong.Writers(stdout, stderr),
		// Kong would exit after it has printed help.
		kong.Exit(func(int) { helped = true }))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		return report(stderr, usageError{err})
	}
	return report(stderr, command.Run(&console{ctx: ctx, in: stdin, out: stdout, err: stderr}))
}

// report prints an error, if there is one, and returns the exit status.
func report(stderr io.Writer, err error) int {
	var problems plans.Problems
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "plangate: %v\nAdd --help to see how the command is used.\n", err)
		return exitUsage
	case errors.As(err, &problems):
		fmt.Fprintln(stderr, problems)
	default:
		fmt.Fprintln(stderr, "plangate:", err)
	}
	return exitFailed
}

func (c *console) printf(format string, args ...any) { fmt.Fprintf(c.out, format, args...) }

func printJSON[T any](c *console, value T) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

type policyFlag struct {
	Policy string `default:"plangate.yaml" placeholder:"FILE" help:"The policy (default: ${default})."`
}

func (f policyFlag) load() (*plans.Policy, error) {
	policy, err := plans.Load(f.Policy)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no policy at %s; name one with --policy, or write one with plangate init", f.Policy)
	}
	return policy, err
}

type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}

package cli

import (
	"cmp"
	"embed"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/plangate/plangate/schema"
)

type packagingCommands struct {
	Schema     schemaCommand     `cmd:"" help:"Print the policy's JSON Schema, for editors."`
	Completion completionCommand `cmd:"" help:"Print a script that completes commands in bash, zsh or fish."`
	Complete   completeCommand   `cmd:"" hidden:""`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

type schemaCommand struct{}

func (schemaCommand) Help() string {
	return `An editor with the YAML language server then completes and checks a policy that names the schema in its first line.

  plangate schema >plangate.schema.json

  # yaml-language-server: $schema=plangate.schema.json`
}

func (schemaCommand) Run(c *console) error {
	_, err := c.out.Write(schema.Policy)
	return err
}

//go:embed completions
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string {
	return `Add your shell's line to its startup file; in zsh, after compinit. The script asks plangate itself, so it stays right after an upgrade.

  eval "$(plangate completion bash)"
  eval "$(plangate completion zsh)"
  plangate completion fish | source`
}

func (cmd *completionCommand) Run(c *console) error {
	script, err := completionScripts.ReadFile("completions/plangate." + cmd.Shell)
	if err == nil {
		_, err = c.out.Write(script)
	}
	return err
}

// completeCommand prints what may end the command line in $COMP_LINE.
type completeCommand struct {
	// Words are those that bash adds to the call. $COMP_LINE has them too.
	Words []string `arg:"" optional:""`
}

func (completeCommand) Run(parsed *kong.Context) error {
	// kongplete does not know that a flag after a command such as calls is of its default subcommand.
	words := strings.Fields(os.Getenv("COMP_LINE"))
	hasFlagNext := len(words) > 2 && strings.HasPrefix(words[2], "-")
	for _, command := range parsed.Model.Children {
		if hasFlagNext && command.DefaultCmd != nil {
			command.Flags = command.DefaultCmd.Flags
			command.Children = nil
		}
	}
	kongplete.Complete(parsed.Kong)
	return nil
}

type versionCommand struct{ jsonFlag }

// buildVersion is what Go recorded of the build: the tag, or else a version made from the commit.
type buildVersion struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (cmd *versionCommand) Run(c *console) error {
	v := buildVersion{Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	v.Version = cmp.Or(v.Version, "(devel)")
	if cmd.JSON {
		return printJSON(c, v)
	}
	c.printf("plangate %s %s %s\n", v.Version, v.Go, v.Platform)
	return nil
}

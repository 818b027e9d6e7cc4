package cli

import (
	"errors"
	"os"

	"github.com/plangate/plangate/cmd/internal/accesslog"
	"github.com/plangate/plangate/cmd/internal/replay"
)

type replayCommand struct {
	Policy []string `default:"plangate.yaml" sep:"none" placeholder:"FILE" help:"The policy to try (default: ${default}). Give two to see the difference."`
	Plan   string   `placeholder:"NAME" help:"The plan of logged keys and accounts that the policy does not list."`
	Top    uint     `default:"10" placeholder:"N" help:"How many callers to list (default: ${default})."`
	jsonFlag
	Logs []string `arg:"" name:"log" help:"Access logs, gzipped or not. - is standard input."`
}

func (replayCommand) Help() string {
	return `It decides each logged request at its own time, and says who would be refused, by which limit and when. It reads Envoy's default format, JSON lines, the combined format and AWS's ALB logs. It asks no server and no store.

  plangate replay --policy draft.yaml access.log access.log.1.gz
  plangate replay --policy plangate.yaml --policy draft.yaml access.log`
}

func (cmd *replayCommand) Run(c *console) error {
	options, err := cmd.options()
	if err != nil {
		return err
	}
	for _, name := range cmd.Logs {
		if name == "-" {
			options.Logs = append(options.Logs, accesslog.Log{Name: "standard input", Reader: c.in})
			continue
		}
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		options.Logs = append(options.Logs, accesslog.Log{Name: name, Reader: file})
	}

	report, err := replay.Run(c.ctx, options)
	if err != nil {
		return err
	}
	if cmd.JSON {
		err = printJSON(c, report)
	} else {
		err = report.Print(c.out)
	}
	if err == nil && report.Requests == 0 {
		return errors.New("the logs have no request that can be read")
	}
	return err
}

func (cmd *replayCommand) options() (replay.Options, error) {
	options := replay.Options{Plan: cmd.Plan, Top: int(min(cmd.Top, 1<<30))}
	if len(cmd.Policy) == 0 || len(cmd.Policy) > 2 {
		return options, usageError{errors.New("give --policy once, or twice to compare two")}
	}
	for i, name := range cmd.Policy {
		policy, err := policyFlag{Policy: name}.load()
		if err != nil {
			return options, err
		}
		draft := replay.Draft{Name: name, Policy: policy}
		if i == 0 {
			options.Draft = draft
		} else {
			options.Other = &draft
		}
	}
	return options, nil
}

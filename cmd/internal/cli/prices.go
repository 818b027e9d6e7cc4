package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/priceimport"
)

type pricesCommand struct {
	Import pricesImportCommand `cmd:"" help:"Print a policy's prices from LiteLLM's or genai-prices' JSON, and name what is left out."`
}

type pricesImportCommand struct {
	File     string   `arg:"" help:"The price table, or - for standard input."`
	Model    []string `placeholder:"PATTERN" help:"Only these models; * is any text. May be repeated."`
	Provider string   `placeholder:"NAME" help:"Only this vendor's prices, under the names that its own API takes."`
}

// maxNamedModels is the most models that are named for one thing that is left out.
const maxNamedModels = 5

func (cmd *pricesImportCommand) Run(c *console) error {
	table := c.in
	if cmd.File != "-" {
		file, err := os.Open(cmd.File)
		if err != nil {
			return err
		}
		defer file.Close()
		table = file
	}
	result, err := priceimport.Read(table, priceimport.Options{Models: cmd.Model, Provider: cmd.Provider, Now: time.Now()})
	if err != nil {
		return fmt.Errorf("%s: %w", cmd.File, err)
	}
	for _, gap := range slices.Sorted(maps.Keys(result.Gaps)) {
		models := result.Gaps[gap]
		named := strings.Join(models[:min(len(models), maxNamedModels)], ", ")
		if len(models) > maxNamedModels {
			named += fmt.Sprintf(" and %d more", len(models)-maxNamedModels)
		}
		fmt.Fprintf(c.err, "left out: %s (%s)\n", gap, named)
	}
	if len(result.Prices.Entries()) == 0 {
		return errors.New(cmd.File + " has no price for such a model")
	}
	c.printf("%s", result.YAML())
	return nil
}

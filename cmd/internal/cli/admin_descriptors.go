package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

type descriptorsCommands struct {
	Usage descriptorsUsage `cmd:"" help:"Show what one descriptor has used."`
	Reset descriptorsReset `cmd:"" help:"Empty one descriptor's counter."`
}

// descriptorArgs name a descriptor as Envoy sends it.
type descriptorArgs struct {
	Domain   string   `arg:"" help:"The rate limit domain."`
	Entries  []string `arg:"" name:"key=value" sep:"none" help:"The descriptor's entries, in order."`
	Override string   `placeholder:"RATE" help:"The limit that Envoy sends with the descriptor, if any, such as 100/minute or 1/30seconds."`
}

func (a descriptorArgs) descriptor() (admin.Descriptor, error) {
	descriptor := admin.Descriptor{Domain: a.Domain}
	for i, text := range a.Entries {
		key, value, found := strings.Cut(text, "=")
		if !found {
			// The text may be an API key, so the error does not repeat it.
			return descriptor, usageError{fmt.Errorf("entry %d: expected KEY=VALUE", i+1)}
		}
		descriptor.Entries = append(descriptor.Entries, descriptors.Entry{Key: key, Value: value})
	}
	if a.Override == "" {
		return descriptor, nil
	}
	override, err := parseOverride(a.Override)
	descriptor.Limit = &override
	return descriptor, err
}

// overridePattern has a count, an optional multiplier, and a unit that may be plural.
var overridePattern = regexp.MustCompile(`^(\d+)/([1-9]\d{0,8})?([a-z]+?)s?$`)

func parseOverride(text string) (admin.LimitOverride, error) {
	notARate := usageError{errors.New("--override: expected a rate such as 100/minute or 1/30seconds")}
	parts := overridePattern.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if parts == nil {
		return admin.LimitOverride{}, notARate
	}
	count, err := strconv.ParseUint(parts[1], 10, 32)
	if err != nil {
		return admin.LimitOverride{}, notARate
	}
	// Without a multiplier this gives 0, which the server takes for 1.
	multiplier, _ := strconv.ParseUint(parts[2], 10, 32)
	return admin.LimitOverride{RequestsPerUnit: uint32(count), Unit: parts[3], UnitMultiplier: uint32(multiplier)}, nil
}

type descriptorsUsage struct {
	descriptorArgs
	adminFlags
}

func (descriptorsUsage) Help() string {
	return `It spends and writes nothing.

  plangate descriptors usage edge path=/login user=ann`
}

func (cmd *descriptorsUsage) Run(c *console) error {
	descriptor, err := cmd.descriptor()
	if err != nil {
		return err
	}
	counter, err := call(c, &cmd.adminFlags, admin.GetDescriptorUsage, descriptor)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, counter)
	}
	c.printf("%s\n\n", counter.Descriptor)
	return writeTable(c, counter.Limits, "RATE\tUSED\tREMAINING\tRESET IN", func(limit descriptors.UsageView) []string {
		reset := time.Duration(limit.ResetSeconds) * time.Second
		return []string{limit.Rate, fmt.Sprint(limit.Used), fmt.Sprint(limit.Remaining), reset.String()}
	})
}

type descriptorsReset struct {
	descriptorArgs
	adminFlags
}

func (descriptorsReset) Help() string {
	return `It applies to all replicas that share the store. Other descriptors keep their counts.

  plangate descriptors reset edge path=/login user=ann`
}

func (cmd *descriptorsReset) Run(c *console) error {
	descriptor, err := cmd.descriptor()
	if err != nil {
		return err
	}
	return change(c, &cmd.adminFlags, admin.ResetDescriptor, descriptor, "Emptied the counter.")
}

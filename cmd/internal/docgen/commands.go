package main

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/plangate/plangate/cmd/internal/cli"
)

// sharedFlags are those of many commands. The page describes them once.
var sharedFlags = []string{"admin-url", "admin-token", "admin-ca", "json"}

// commandsWithTables have too many flags for one cell. The page has a flagTable of each.
var commandsWithTables = []string{"serve", "envoy"}

// commandTable has each command, with the names of its arguments and flags.
func commandTable() table {
	t := newTable("Command", "Does", "Flags")
	const withoutHidden = true
	for _, command := range cli.Model().Leaves(withoutHidden) {
		usage := command.Path()
		for _, argument := range command.Positional {
			usage += " " + argument.Summary()
		}
		var flags []string
		for _, flag := range command.Flags {
			if !flag.Hidden && !slices.Contains(sharedFlags, flag.Name) {
				flags = append(flags, "--"+flag.Name)
			}
		}
		cell := code(flags...)
		if slices.Contains(commandsWithTables, usage) {
			cell = "[Below](#" + usage + ")"
		}
		t.add(code(usage), prose(command.Help), cell)
	}
	return t
}

// flagTable has the flags of a command, as its --help gives them. It leaves out
// those for descriptors, which most users never meet.
func flagTable(name string) table {
	t := newTable("Flag", "Meaning")
	for _, command := range cli.Model().Children {
		if command.Name != name {
			continue
		}
		for _, flag := range command.Flags {
			if !flag.Hidden && !isForDescriptors(flag) {
				t.add(code(flag.String()), prose(flag.Help))
			}
		}
	}
	return t
}

func isForDescriptors(flag *kong.Flag) bool {
	return flag.Group != nil && strings.HasPrefix(flag.Group.Title, "Descriptor")
}

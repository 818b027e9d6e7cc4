package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

//go:embed starter.yaml
var starterPolicy []byte

type initCommand struct{ policyFlag }

func (initCommand) Help() string {
	return "It never overwrites a file. Every user can read the new one, as a container's user must; so give keys as ${VARIABLES} or as digests."
}

func (cmd *initCommand) Run(c *console) error {
	file, err := os.OpenFile(cmd.Policy, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; name another file with --policy", cmd.Policy)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(starterPolicy)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	c.printf("Wrote %s: 1000 requests a minute for each address. Next:\n"+
		"  plangate serve --policy %[1]s\n  plangate envoy --policy %[1]s --upstream HOST:PORT >envoy.yaml\n  envoy -c envoy.yaml\n", cmd.Policy)
	return nil
}

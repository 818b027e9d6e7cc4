package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/dropin"
	"github.com/plangate/plangate/cmd/internal/server"
)

// ratelimitName is the name of envoyproxy/ratelimit's program.
const ratelimitName = "ratelimit"

const ratelimitHelp = `Usage: ratelimit

This is plangate in the place of envoyproxy/ratelimit. It takes that service's
environment variables, defaults and ports, and the PLANGATE_ variables of
plangate serve. It has no flags. docs/migrating.md says what differs.
`

// Main runs the program under the name by which it was started, which is argv[0].
// As ratelimit, it takes the place of envoyproxy/ratelimit.
func Main(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// The name may also be the first argument: Compose's "command: /bin/ratelimit"
	// comes after the image's entry point.
	for i, arg := range argv[:min(len(argv), 2)] {
		if filepath.Base(arg) == ratelimitName {
			c := &console{ctx: ctx, in: stdin, out: stdout, err: stderr}
			return report(stderr, runAsRatelimit(c, argv[i+1:]))
		}
	}
	return Run(ctx, argv[1:], stdin, stdout, stderr)
}

// runAsRatelimit runs serve with the flags that envoyproxy/ratelimit's variables stand for.
// It ignores arguments as that program does, since some manifests pass stray ones.
func runAsRatelimit(c *console, args []string) error {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		fmt.Fprint(c.out, ratelimitHelp)
		return nil
	}
	settings, err := dropin.Translate(os.Getenv)
	if err != nil {
		return fmt.Errorf("cannot take the place of envoyproxy/ratelimit:\n%w", err)
	}
	for name, value := range settings.Environment {
		err := os.Setenv(name, value)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	var serve serveCommand
	parser := kong.Must(&serve, kong.Name(ratelimitName), kong.DefaultEnvars(variablePrefix))
	_, err = parser.Parse(settings.Args)
	if err != nil {
		return err
	}

	log := serve.logger(c)
	if len(args) > 0 {
		log.Warn("arguments have no effect; as ratelimit, plangate reads only variables", zap.Int("arguments", len(args)))
	}
	for _, notice := range settings.Notices {
		log.Warn("a variable has no effect", zap.String("variable", notice.Variable), zap.String("reason", notice.Reason))
	}
	return server.Run(c.ctx, serve.Config, log)
}

// Command plangate limits an API behind Envoy by plan.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/plangate/plangate/cmd/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr))
}

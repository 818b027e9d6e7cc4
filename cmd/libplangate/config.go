//go:build linux

package main

// #include "stream.h"
import "C"

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/plangate/plangate/cmd/internal/cli"
	"github.com/plangate/plangate/cmd/internal/module"
	"github.com/plangate/plangate/internal/panics"
)

// config is one plangate filter in Envoy's configuration.
type config struct {
	settings *cli.ModuleSettings
	// door is nil where Envoy only validates.
	door *module.Door
}

var (
	// configs has each open *config, by its number. Numbers are not used twice, as a
	// request that has ended may still wait in the queue after its config is closed.
	configs    sync.Map
	lastNumber atomic.Uintptr
)

// findConfig returns nil for a config that is closed.
func findConfig(number C.uintptr_t) *config {
	found, _ := configs.Load(uintptr(number))
	c, _ := found.(*config)
	return c
}

// openConfig returns a new config's number, or 0 if its settings cannot be used.
//
//export openConfig
func openConfig(settings C.envoy_text, onlyValidates C.bool) C.uintptr_t {
	c, err := panics.CatchWithResult(func() (*config, error) { return newConfig(bytesOf(settings), bool(onlyValidates)) })
	if err != nil {
		// The ABI cannot carry the cause, so it goes just above Envoy's own error.
		fmt.Fprintln(os.Stderr, "plangate:", err)
		return 0
	}
	number := lastNumber.Add(1)
	configs.Store(number, c)
	return C.uintptr_t(number)
}

func newConfig(text []byte, onlyValidates bool) (*config, error) {
	settings, err := cli.ParseModuleSettings(text)
	if err != nil {
		return nil, err
	}
	if onlyValidates {
		return &config{settings: settings}, settings.Check()
	}
	err = startDeciding()
	if err != nil {
		return nil, err
	}
	server, err := servers.acquire(settings)
	if err != nil {
		return nil, err
	}
	return &config{settings: settings, door: server.Door()}, nil
}

//export closeConfig
func closeConfig(number C.uintptr_t) {
	c := findConfig(number)
	configs.Delete(uintptr(number))
	if c != nil && c.door != nil {
		servers.release(c.settings)
	}
}

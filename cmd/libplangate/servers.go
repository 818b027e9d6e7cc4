//go:build linux

package main

// #include "stream.h"
import "C"

import (
	"os"
	"sync"

	"github.com/plangate/plangate/cmd/internal/cli"
	"github.com/plangate/plangate/cmd/internal/server"
)

// serverSet runs one server for all filters that have the same settings. On a
// listener update Envoy opens the new filter before it closes the old, so the
// server runs on, with its counters, caches and admin port.
type serverSet struct {
	mu sync.Mutex
	// running is keyed by ModuleSettings.ServerID.
	running  map[string]*sharedServer
	stopping sync.WaitGroup
}

type sharedServer struct {
	*server.Module
	filters int
}

var servers = serverSet{running: map[string]*sharedServer{}}

// acquire returns the server for some settings, and starts it if none runs.
func (s *serverSet) acquire(settings *cli.ModuleSettings) (*server.Module, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.running[settings.ServerID()]
	if shared == nil {
		// An earlier server may still have the store's file open.
		s.stopping.Wait()
		started, err := settings.Start(os.Stderr)
		if err != nil {
			return nil, err
		}
		shared = &sharedServer{Module: started}
		s.running[settings.ServerID()] = shared
	}
	shared.filters++
	return shared.Module, nil
}

// release undoes acquire. It does not wait for a server to stop, as a worker may call it.
func (s *serverSet) release(settings *cli.ModuleSettings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.running[settings.ServerID()]
	shared.filters--
	if shared.filters == 0 {
		delete(s.running, settings.ServerID())
		C.delay_exit()
		s.stopping.Go(func() {
			defer C.allow_exit()
			shared.Stop()
		})
	}
}

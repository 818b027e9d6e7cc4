package server

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/plangate/plangate/cmd/internal/module"
	"github.com/plangate/plangate/cmd/internal/overload"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/stores"
	"github.com/plangate/plangate/internal/panics"
)

// Module is a server inside Envoy. Its door takes the place of the gRPC port, and
// it has an admin port only if Config.Admin is set.
type Module struct {
	door *module.Door
	// serving is closed once the ports are open, and ended once Run has returned.
	serving, ended chan struct{}
	cancel         context.CancelFunc
	// err is Run's result.
	err error
	log *zap.Logger
}

// StartModule returns once the server answers.
func StartModule(config Config, log *zap.Logger) (*Module, error) {
	err := checkModuleFlags(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := &Module{serving: make(chan struct{}), ended: make(chan struct{}), cancel: cancel, log: log}
	config.module = m
	go func() {
		defer close(m.ended)
		defer cancel()
		m.err = panics.Catch(func() error { return Run(ctx, config, log) })
	}()
	select {
	case <-m.serving:
		return m, nil
	case <-m.ended:
		return nil, m.err
	}
}

// Door is where Envoy's requests go.
func (m *Module) Door() *module.Door { return m.door }

// Stop settles the requests that have ended, and closes the server.
func (m *Module) Stop() {
	m.cancel()
	<-m.ended
	if m.err != nil {
		m.log.Error("cannot close the server", zap.Error(m.err))
	}
}

// CheckModule says why StartModule would fail. It opens no port, makes no
// connection and writes no file.
func CheckModule(config Config) error {
	err := checkModuleFlags(config)
	if err != nil {
		return err
	}
	env := process.NewEnv(zap.NewNop())
	policyFile, err := loadPolicy(config)
	if err != nil {
		return err
	}
	if stores.Scheme(config.Store) == "sqlite" {
		// Opening it would create the file. A Redis store connects only on its first use.
		config.Store = "memory"
	}
	opened, err := openStores(config, policyFile.policy, env)
	if err != nil {
		return err
	}
	_, observersErr := newObservers(config.ObserveConfig, opened, env)
	_, adminErr := newAdminPort(config, nil, env)
	return errors.Join(observersErr, adminErr, opened.Backend.Close())
}

// checkModuleFlags also catches what came from a variable.
func checkModuleFlags(config Config) error {
	if config.HasDescriptors() || config.Traces != "" {
		return errors.New("descriptor files and traces are for plangate serve, and have no use inside Envoy")
	}
	_, err := netip.ParseAddrPort(config.Admin)
	if config.Admin != "" && err != nil {
		return errors.New("--admin: expected IP:PORT, such as 127.0.0.1:8080")
	}
	return nil
}

// open builds the door, and returns the ports that go with it.
func (m *Module) open(config Config, adminPort port, e engines, env process.Env) []port {
	m.door = module.New(e.gate, module.Options{
		MaxInFlight: config.MaxInFlight,
		OnShed:      overload.NewShedReporter(env),
		Log:         env.Sampled,
	})
	measureFollowing(m.door.Following, e.gate, env)
	if config.Admin == "" {
		return nil
	}
	adminPort.listen = func() (net.Listener, error) { return listenShared(config.Admin) }
	return []port{adminPort}
}

// listenShared shares its port as Envoy's own listeners do. After a hot restart,
// or a change of settings, the old server still runs while its listener drains.
func listenShared(address string) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var optionErr error
		err := socket.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
		})
		return errors.Join(err, optionErr)
	}}
	return config.Listen(context.Background(), "tcp", address)
}

// serve answers until ctx ends or a part fails. Envoy does the draining.
func (m *Module) serve(ctx context.Context, failed <-chan error) {
	close(m.serving)
	select {
	case <-ctx.Done():
	case err := <-failed:
		m.log.Error("stopping; every request gets 503 until Envoy is restarted", zap.Error(err))
	}
	finishing, cancel := context.WithTimeout(context.Background(), finishWithin)
	defer cancel()
	m.door.Stop(finishing)
}

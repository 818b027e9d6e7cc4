// Package watch loads files again when they change, and on SIGHUP.
package watch

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/plangate/plangate/internal/panics"
)

const (
	pollEvery = 500 * time.Millisecond
	// settleFor is how long a change must stand before it is loaded.
	settleFor = time.Second
	// settleShorterFor takes its place for a file that has lost lines in place. Its
	// writer may only have paused, and the first half of a policy is often valid.
	settleShorterFor = 30 * time.Second
)

// Source is some files that are loaded together.
type Source struct {
	// Name labels the source in logs and metrics.
	Name string
	// Paths are files or folders. Links are followed, and within a folder names
	// that start with a dot are left out, so a ConfigMap's swap is one change.
	Paths []string
	// Load reads the files and returns what puts them in force. That is not
	// called if they changed meanwhile. Either may reject them with an error.
	Load func() (apply func() error, err error)
}

// Watcher keeps sources current. A source that fails to load stays as it was.
type Watcher struct {
	log     *zap.Logger
	reloads *prometheus.CounterVec
	failing *prometheus.GaugeVec
	hangups chan os.Signal
	sources []*watched
}

type watched struct {
	Source
	// The files as they are in force, as they were last tried, and as the last poll saw them.
	inForce, tried, seen *Snapshot
	// settledAt is when the files that were last seen count as whole.
	settledAt time.Time
	rejected  atomic.Bool
}

// New returns a watcher without sources.
func New(log *zap.Logger, metrics prometheus.Registerer) *Watcher {
	w := &Watcher{log: log, hangups: make(chan os.Signal, 1)}
	w.reloads = promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "plangate_reloads_total", Help: "Attempts to load files again, by result: ok or error.",
	}, []string{"source", "result"})
	w.failing = promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "plangate_reload_failing", Help: "1 while the files on disk are rejected, and older ones are in force.",
	}, []string{"source"})
	return w
}

// ReloadOnHangup makes SIGHUP load all sources, and no longer end the process.
func (w *Watcher) ReloadOnHangup() { signal.Notify(w.hangups, syscall.SIGHUP) }

// Add loads a source for the first time. It must be called before Run.
func (w *Watcher) Add(source Source) error {
	content := Read(source.Paths...)
	apply, err := source.Load()
	if err == nil {
		err = apply()
	}
	if err != nil {
		return err
	}
	w.AddLoaded(source, content)
	return nil
}

// AddLoaded is Add for a source that the caller has loaded, after it took the snapshot.
func (w *Watcher) AddLoaded(source Source, content *Snapshot) {
	w.sources = append(w.sources, &watched{Source: source, inForce: content, tried: content, seen: content})
	w.reloads.WithLabelValues(source.Name, "ok")
	w.reloads.WithLabelValues(source.Name, "error")
	w.failing.WithLabelValues(source.Name)
}

// Rejected names the sources whose files on disk are not in force, as they failed to load.
func (w *Watcher) Rejected() (names []string) {
	for _, s := range w.sources {
		if s.rejected.Load() {
			names = append(names, s.Name)
		}
	}
	return names
}

// Run reloads the sources, one at a time, until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.poll(time.Now(), false)
		case <-w.hangups:
			w.poll(time.Now(), true)
		}
	}
}

// poll loads what has changed and settled. SIGHUP (hangup) says that all is written.
func (w *Watcher) poll(now time.Time, hangup bool) {
	for _, s := range w.sources {
		current := Read(s.Paths...)
		if !current.equals(s.seen) {
			s.settledAt = now.Add(w.timeToSettle(s, current))
		}
		s.seen = current
		if hangup || !s.seen.equals(s.tried) && !now.Before(s.settledAt) {
			w.reload(s)
		}
	}
}

// timeToSettle is how long a source's changed files must stand before they count as whole.
func (w *Watcher) timeToSettle(s *watched, changed *Snapshot) time.Duration {
	switch {
	case changed.isKubernetesVolume():
		return 0
	case changed.looksHalfWritten(s.inForce, s.seen):
		w.log.Info("a file has lost lines, and may be half written; without SIGHUP, it must stand for longer",
			zap.String("source", s.Name), zap.Stringer("for", settleShorterFor))
		return settleShorterFor
	}
	return settleFor
}

func (w *Watcher) reload(s *watched) {
	apply, err := panics.CatchWithResult(s.Load)
	if !Read(s.Paths...).equals(s.seen) {
		// The files changed while they were read. A later poll loads them.
		return
	}
	s.tried = s.seen
	if err == nil {
		err = panics.Catch(apply)
	}
	s.rejected.Store(err != nil)
	if err != nil {
		w.log.Error("cannot reload; what was loaded before stays in force", zap.String("source", s.Name), zap.Error(err))
		w.failing.WithLabelValues(s.Name).Set(1)
		w.reloads.WithLabelValues(s.Name, "error").Inc()
		return
	}
	s.inForce = s.seen
	w.log.Info("reloaded", zap.String("source", s.Name))
	w.failing.WithLabelValues(s.Name).Set(0)
	w.reloads.WithLabelValues(s.Name, "ok").Inc()
}

// Package watch loads files again when they change, and on SIGHUP.
package watch

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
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
	// awaitWriterFor bounds the wait for a program that has a file open for writing.
	awaitWriterFor = 30 * time.Second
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
	// loaded is the content of the last attempt, and seen that of the last poll.
	loaded, seen Fingerprint
	seenSince    time.Time
	rejected     atomic.Bool
}

// New returns a watcher. From now on SIGHUP does not end the process.
func New(log *zap.Logger, metrics prometheus.Registerer) *Watcher {
	w := &Watcher{log: log, hangups: make(chan os.Signal, 1)}
	w.reloads = promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "plangate_reloads_total", Help: "Attempts to load files again, by result: ok or error.",
	}, []string{"source", "result"})
	w.failing = promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "plangate_reload_failing", Help: "1 while the files on disk are rejected, and older ones are in force.",
	}, []string{"source"})
	signal.Notify(w.hangups, syscall.SIGHUP)
	return w
}

// Add loads a source for the first time. It must be called before Run.
func (w *Watcher) Add(source Source) error {
	content := FingerprintOf(source.Paths...)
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

// AddLoaded is Add for a source that the caller has loaded, after taking its fingerprint.
func (w *Watcher) AddLoaded(source Source, content Fingerprint) {
	w.sources = append(w.sources, &watched{Source: source, loaded: content, seen: content})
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
		current := read(s.Paths)
		if current.fingerprint != s.seen {
			s.seen = current.fingerprint
			s.seenSince = now
		}
		changed := s.seen != s.loaded
		if hangup || changed && hasSettled(current.files, now.Sub(s.seenSince)) {
			w.reload(s)
		}
	}
}

// hasSettled reports whether files that have not changed for some time are completely written.
func hasSettled(files []string, unchangedFor time.Duration) bool {
	if len(files) > 0 && !slices.ContainsFunc(files, mayBeHalfWritten) {
		return true
	}
	if unchangedFor < settleFor {
		return false
	}
	return unchangedFor >= awaitWriterFor || !slices.ContainsFunc(files, hasWriter)
}

// mayBeHalfWritten is false for a file in a Kubernetes volume. The kubelet writes
// all of those first, and then shows them at once by moving the link "..data".
func mayBeHalfWritten(file string) bool {
	target, err := os.Readlink(file)
	return err != nil || !strings.HasPrefix(target, "..data/")
}

func (w *Watcher) reload(s *watched) {
	apply, err := panics.CatchWithResult(s.Load)
	if FingerprintOf(s.Paths...) != s.seen {
		// The files changed while they were read. A later poll loads them.
		return
	}
	s.loaded = s.seen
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
	w.log.Info("reloaded", zap.String("source", s.Name))
	w.failing.WithLabelValues(s.Name).Set(0)
	w.reloads.WithLabelValues(s.Name, "ok").Inc()
}

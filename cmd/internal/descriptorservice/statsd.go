package descriptorservice

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	stats "github.com/lyft/gostats"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// lastStatsWithin bounds the wait for statsd at the end.
const lastStatsWithin = 500 * time.Millisecond

// StatsdFlags is the flags for sending the descriptors' metrics to statsd.
type StatsdFlags struct {
	Statsd            string            `placeholder:"URL" group:"Descriptor files" help:"Send their metrics to tcp://HOST:PORT or udp://HOST:PORT, under envoyproxy/ratelimit's statsd names."`
	StatsdEvery       time.Duration     `default:"10s" placeholder:"DURATION" group:"Descriptor files" help:"How often to send the counters (default: ${default})."`
	StatsdTag         map[string]string `mapsep:"none" placeholder:"NAME=VALUE" group:"Descriptor files" help:"End each name with .__NAME=VALUE. May be repeated."`
	StatsdUnderscores bool              `group:"Descriptor files" help:"Write a dot in a key or value as _, so that it starts no new level of a name."`
}

// newMetrics registers the metrics, and starts sending them to statsd if there is one.
func newMetrics(config Flags, env process.Env) (*descriptors.Metrics, error) {
	if config.Statsd == "" {
		return descriptors.NewMetrics(env.Metrics, config.DescriptorsNearRatio, nil), nil
	}
	if config.StatsdEvery <= 0 {
		return nil, errors.New("--statsd-every must be above 0")
	}
	sink, err := newStatsdSink(config.Statsd, env.Log)
	if err != nil {
		return nil, fmt.Errorf("--statsd: %w", err)
	}
	statsd := descriptors.NewStatsd(sink, tagSuffix(config.StatsdTag), config.StatsdUnderscores)
	metrics := descriptors.NewMetrics(env.Metrics, config.DescriptorsNearRatio, statsd)
	env.Background.Start(func(ctx context.Context) {
		for process.Sleep(ctx, config.StatsdEvery) {
			metrics.SendToStatsd()
		}
		metrics.SendToStatsd()
		flushWithin(sink, lastStatsWithin)
	})
	return metrics, nil
}

// newStatsdSink returns a sink that connects in the background, sends each second,
// and drops what does not fit its 4 MiB.
func newStatsdSink(address string, log *zap.Logger) (sink stats.FlushableSink, err error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "tcp" && u.Scheme != "udp" {
		return nil, errors.New("expected tcp://HOST:PORT or udp://HOST:PORT")
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		return nil, errors.New("expected a port after the host")
	}
	// The library reads variables such as STATSD_PORT by itself, and panics at one that it cannot parse.
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return stats.NewNetSink(
		stats.WithStatsdProtocol(u.Scheme),
		stats.WithStatsdHost(u.Hostname()),
		stats.WithStatsdPort(port),
		stats.WithLogger(&statsdLog{log: log}),
	), nil
}

// tagText replaces what would end a tag or a name.
var tagText = strings.NewReplacer(".", "_", ":", "_", "|", "_", "\n", "_")

// tagSuffix writes tags in order of name, as envoyproxy/ratelimit does.
func tagSuffix(tags map[string]string) string {
	var suffix strings.Builder
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		fmt.Fprintf(&suffix, ".__%s=%s", tagText.Replace(name), tagText.Replace(tags[name]))
	}
	return suffix.String()
}

// flushWithin gives up on a server that is away, for which the sink would wait for seconds.
func flushWithin(sink stats.FlushableSink, limit time.Duration) {
	flushed := make(chan struct{})
	go func() {
		sink.Flush()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(limit):
	}
}

// statsdLog logs only the sink's first complaint. envoyproxy/ratelimit sends to statsd
// by default, so many deployments have none, and the sink complains every three seconds.
type statsdLog struct {
	log  *zap.Logger
	once sync.Once
}

func (l *statsdLog) Warnf(format string, args ...any) {
	l.once.Do(func() {
		l.log.Warn("cannot send to statsd; plangate keeps trying, and will not say so again",
			zap.String("cause", fmt.Sprintf(format, args...)))
	})
}

func (l *statsdLog) Errorf(format string, args ...any) { l.Warnf(format, args...) }

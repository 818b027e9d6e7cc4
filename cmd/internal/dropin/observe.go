package dropin

import (
	"net"
	"net/url"
	"strings"
)

func (t *translator) logs() {
	level := t.choice("LOG_LEVEL", "warn", "warning", "trace", "debug", "info", "error", "fatal", "panic")
	// The decision log is written at the level info, which the default would hide.
	if t.isSet("PLANGATE_DECISION_LOG") && !t.isSet("LOG_LEVEL") {
		level = "info"
	}
	switch level {
	case "warning":
		level = "warn"
	case "trace":
		level = "debug"
	case "fatal", "panic":
		level = "error"
	}
	t.flag("log-level", level, "LOG_LEVEL")
	if !strings.EqualFold(t.text("LOG_FORMAT", "json"), "json") {
		t.notice("logs are JSON", "LOG_FORMAT")
	}
}

func (t *translator) stats() {
	if t.boolean("DISABLE_STATS", false) {
		return
	}
	if t.boolean("USE_PROMETHEUS", false) {
		t.flag("metrics-address", t.text("PROMETHEUS_ADDR", ":9090"), "PROMETHEUS_ADDR")
		t.pass("PROMETHEUS_PATH", "metrics-path")
	}

	var protocol string
	switch {
	case t.boolean("USE_DOG_STATSD", false):
		// Datadog's agent takes plain statsd too, but not the tags of that form.
		protocol = "udp"
		t.notice("DogStatsD gets plain statsd, with no tags", "EXTRA_TAGS", "USE_DOG_STATSD_MOGRIFIERS")
	case t.boolean("USE_STATSD", true):
		protocol = t.choice("STATSD_PROTOCOL", "tcp", "udp")
		t.passPairs("EXTRA_TAGS", ":", "statsd-tag")
	default:
		t.notice("only statsd has tags", "EXTRA_TAGS")
		return
	}
	server := net.JoinHostPort(t.text("STATSD_HOST", "localhost"), t.port("STATSD_PORT", "8125"))
	t.flag("statsd", protocol+"://"+server, "STATSD_HOST", "STATSD_PORT", "STATSD_PROTOCOL")
	t.flag("statsd-every", t.duration("STATS_FLUSH_INTERVAL", "10s"), "STATS_FLUSH_INTERVAL")
	t.passBoolean("SANITIZE_DESCRIPTOR_METRIC_DOTS", "statsd-underscores")
}

func (t *translator) traces() {
	if !t.boolean("TRACING_ENABLED", false) {
		return
	}
	protocol := t.choice("TRACING_EXPORTER_PROTOCOL", "http", "grpc")
	t.flag("traces-protocol", protocol, "TRACING_ENABLED")
	t.flag("traces", t.collector(protocol), "TRACING_ENABLED")
	t.notice("plangate adds spans to the traces that Envoy samples, and starts none", "TRACING_SAMPLING_RATE")

	if !t.isSet("OTEL_SERVICE_NAME") {
		t.Environment["OTEL_SERVICE_NAME"] = t.text("TRACING_SERVICE_NAME", "RateLimit")
	}
	t.Environment["OTEL_RESOURCE_ATTRIBUTES"] = t.spanAttributes()
}

// spanAttributes describes the service, in the form of OTEL_RESOURCE_ATTRIBUTES.
func (t *translator) spanAttributes() string {
	var attributes []string
	add := func(attribute, variable string) {
		if t.isSet(variable) {
			attributes = append(attributes, attribute+"="+url.PathEscape(t.text(variable, "")))
		}
	}
	add("service.namespace", "TRACING_SERVICE_NAMESPACE")
	add("service.instance.id", "TRACING_SERVICE_INSTANCE_ID")
	if t.isSet("OTEL_RESOURCE_ATTRIBUTES") {
		attributes = append(attributes, t.text("OTEL_RESOURCE_ATTRIBUTES", ""))
	}
	return strings.Join(attributes, ",")
}

// collector is the URL at which OpenTelemetry's variables and defaults put it.
func (t *translator) collector(protocol string) string {
	const general, forTraces = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
	fallback := "https://localhost:4317"
	if protocol == "http" {
		fallback = "https://localhost:4318"
	}
	u, err := url.Parse(t.text(forTraces, t.text(general, fallback)))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		t.fail(general, "expected a URL that starts with http:// or https://")
		return ""
	}
	if u.Port() == "" {
		u.Host += map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	}
	if protocol == "http" && !t.isSet(forTraces) {
		u = u.JoinPath("v1", "traces")
	}
	return u.String()
}

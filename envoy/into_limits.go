package envoy

import (
	"strconv"
	"time"

	"go.yaml.in/yaml/v4"
)

// Envoy's defaults, from 1.36 on.
const (
	// envoysStreamWindow is what Envoy buffers of one HTTP/2 request, in bytes.
	envoysStreamWindow = 16 << 20
	envoysRouteTimeout = 15 * time.Second
)

// vendorsPatience is how long the LLM vendors' SDKs wait for an answer.
const vendorsPatience = 10 * time.Minute

// raiseLimits raises those of Envoy's own limits that would cut short what the policy allows. It lowers none.
func (m manager) raiseLimits(w wiring) {
	if w.MetersLLM && !m.config.field("stream_idle_timeout").exists() {
		m.config.set("stream_idle_timeout", seconds(DefaultIdleTimeout))
	}
	if !w.RaisesBuffers() {
		return
	}
	limit := strconv.Itoa(w.BufferLimit())
	if m.listener.field("per_connection_buffer_limit_bytes").numberOr(envoysBufferLimit) < w.BufferLimit() {
		m.listener.set("per_connection_buffer_limit_bytes", limit)
	}
	if m.config.field("http2_protocol_options", "initial_stream_window_size").numberOr(envoysStreamWindow) < w.BufferLimit() {
		m.config.ensure("http2_protocol_options", yaml.MappingNode).set("initial_stream_window_size", limit)
	}
}

// reviewTimeouts tells of the user's timeouts that would end a model's call while its client still waits.
func (m manager) reviewTimeouts(found *findings) {
	const advice = "a model's call may take 10 minutes, and its client runs it again when Envoy ends it"
	if isImpatient(m.config.field("stream_idle_timeout"), DefaultIdleTimeout) {
		found.note("%s; raise stream_idle_timeout to %s", advice, seconds(DefaultIdleTimeout))
	}
	for _, host := range m.config.field("route_config", "virtual_hosts").items() {
		for _, route := range host.field("routes").items() {
			action := route.field("route")
			if !action.exists() {
				continue
			}
			if isImpatient(action.field("timeout"), envoysRouteTimeout) || isImpatient(action.field("idle_timeout"), 0) {
				found.note("%s; give each route to a model timeout: 0s, and no idle_timeout", advice)
				return
			}
		}
	}
}

// isImpatient reports whether a timeout ends a call that a vendor's SDK still waits for. 0s is no timeout.
func isImpatient(setting node, whenAbsent time.Duration) bool {
	timeout, err := time.ParseDuration(setting.text())
	if err != nil {
		timeout = whenAbsent
	}
	return timeout > 0 && timeout <= vendorsPatience
}

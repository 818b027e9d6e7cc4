package dropin

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/plangate/plangate/ratelimit/descriptors"
)

func (t *translator) ports() {
	t.flag("admin", t.address("HOST", "PORT", "8080"), "HOST", "PORT")
	t.flag("debug-address", t.address("DEBUG_HOST", "DEBUG_PORT", "6070"), "DEBUG_HOST", "DEBUG_PORT")
	if t.isSet("GRPC_UDS") {
		t.flag("grpc", "unix:"+t.text("GRPC_UDS", ""), "GRPC_UDS")
	} else {
		t.flag("grpc", t.address("GRPC_HOST", "GRPC_PORT", "8081"), "GRPC_HOST", "GRPC_PORT")
	}
	t.flag("connection-age", t.duration("GRPC_MAX_CONNECTION_AGE", "24h"), "GRPC_MAX_CONNECTION_AGE")
}

func (t *translator) address(host, port, defaultPort string) string {
	return net.JoinHostPort(t.text(host, "0.0.0.0"), t.port(port, defaultPort))
}

func (t *translator) grpcTLS() {
	if !t.boolean("GRPC_SERVER_USE_TLS", false) {
		t.notice("GRPC_SERVER_USE_TLS is not true",
			"GRPC_SERVER_TLS_CERT", "GRPC_SERVER_TLS_KEY", "GRPC_CLIENT_TLS_CACERT", "GRPC_CLIENT_TLS_SAN")
		return
	}
	if !t.isSet("GRPC_SERVER_TLS_CERT") {
		t.fail("GRPC_SERVER_USE_TLS", "it needs GRPC_SERVER_TLS_CERT and GRPC_SERVER_TLS_KEY")
	}
	if t.isSet("GRPC_CLIENT_TLS_SAN") && !t.isSet("GRPC_CLIENT_TLS_CACERT") {
		t.fail("GRPC_CLIENT_TLS_SAN", "without GRPC_CLIENT_TLS_CACERT no client would be checked")
	}
	t.passKeyPair("GRPC_SERVER_TLS_CERT", "GRPC_SERVER_TLS_KEY", "grpc-tls")
	t.pass("GRPC_CLIENT_TLS_CACERT", "grpc-tls-client-ca")
	t.pass("GRPC_CLIENT_TLS_SAN", "grpc-tls-client-name")
}

// source is where the descriptors come from, and whether health waits for them.
func (t *translator) source() {
	if t.choice("CONFIG_TYPE", "file", "grpc_xds_sotw") == "file" {
		t.folder()
	} else {
		t.xds()
	}
	t.passBoolean("MERGE_DOMAIN_CONFIG", "descriptors-merge")

	const needsDomain, startsWithout = "HEALTHY_WITH_AT_LEAST_ONE_CONFIG_LOADED", "FORCE_START_WITHOUT_INITIAL_CONFIG"
	if t.boolean(needsDomain, false) {
		t.flag("descriptors-ready", "nonempty", needsDomain)
	} else if t.boolean(startsWithout, false) {
		t.flag("descriptors-ready", "always", startsWithout)
	}
}

func (t *translator) folder() {
	folder := filepath.Join(
		t.text("RUNTIME_ROOT", "/srv/runtime_data/current"),
		t.text("RUNTIME_SUBDIRECTORY", ""),
		t.text("RUNTIME_APPDIRECTORY", "config"))
	t.flag("descriptors", folder, "RUNTIME_ROOT", "RUNTIME_SUBDIRECTORY", "RUNTIME_APPDIRECTORY")
	t.flag("descriptors-allow-empty", "true")
}

func (t *translator) xds() {
	const (
		server = "CONFIG_GRPC_XDS_SERVER_URL"
		cert   = "CONFIG_GRPC_XDS_CLIENT_TLS_CERT"
		key    = "CONFIG_GRPC_XDS_CLIENT_TLS_KEY"
		ca     = "CONFIG_GRPC_XDS_SERVER_TLS_CACERT"
		name   = "CONFIG_GRPC_XDS_SERVER_TLS_SAN"
		useTLS = "CONFIG_GRPC_XDS_SERVER_USE_TLS"
	)
	t.flag("xds", strings.TrimPrefix(t.text(server, "localhost:18000"), "dns:///"), server)
	t.pass("CONFIG_GRPC_XDS_NODE_ID", "xds-node")
	t.passPairs("CONFIG_GRPC_XDS_NODE_METADATA", "=", "xds-node-metadata")
	t.passPairs("CONFIG_GRPC_XDS_CLIENT_ADDITIONAL_HEADERS", ":", "xds-header")
	if !t.boolean(useTLS, false) {
		t.notice(useTLS+" is not true", cert, key, ca, name)
		return
	}
	t.flag("xds-tls", "true", useTLS)
	t.passKeyPair(cert, key, "xds-tls")
	t.pass(ca, "xds-tls-ca")
	t.pass(name, "xds-tls-server-name")
}

func (t *translator) decisions() {
	t.passBoolean("SHADOW_MODE", "descriptors-shadow")
	t.passBoolean("QUOTA_MODE", "descriptors-quota")
	// envoyproxy/ratelimit counts hits that do not fit, and budgets written for it rely on that.
	t.flag("descriptors-overdraft", "true")
	t.passBoolean("STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT", "descriptors-spare-others")

	prefix := t.getenv("CACHE_KEY_PREFIX")
	if prefix == "" {
		return
	}
	if !descriptors.IsNamespace(prefix) {
		prefix = digestPrefix(prefix)
	}
	t.flag("descriptors-namespace", prefix, "CACHE_KEY_PREFIX")
}

// digestPrefix makes a namespace of a prefix that is too long, or has other characters.
func digestPrefix(prefix string) string {
	sum := sha256.Sum256([]byte(prefix))
	return hex.EncodeToString(sum[:8])
}

func (t *translator) calendar() {
	t.passBoolean("USE_CALENDAR_MONTH_RATE_LIMIT", "descriptors-calendar-months")
	const weekStart, yearStart = "WEEK_RATE_LIMIT_RESET_DAY", "YEAR_RATE_LIMIT_START_MONTH"
	if t.isSet(weekStart) {
		t.flag("descriptors-week-start", t.choice(weekStart, descriptors.DayNames...), weekStart)
	}
	if t.boolean("USE_CALENDAR_YEAR_RATE_LIMIT", false) {
		t.flag("descriptors-year-start", t.choice(yearStart, descriptors.MonthNames...), yearStart)
	} else {
		t.notice("USE_CALENDAR_YEAR_RATE_LIMIT is not true", yearStart)
	}
}

func (t *translator) replies() {
	t.passBoolean("RESPONSE_DYNAMIC_METADATA", "descriptors-metadata")
	t.passBoolean("LIMIT_PER_UNIT_HEADERS_ENABLED", "descriptors-unit-headers")
	t.passBoolean("LIMIT_RESPONSE_HEADERS_ENABLED", "descriptors-headers")
	t.headerNames("LIMIT_", "descriptors-header-names")
	t.passBoolean("LIMIT_REQUEST_HEADERS_ENABLED", "descriptors-request-headers")
	t.headerNames("LIMIT_REQUEST_", "descriptors-request-header-names")

	const nearRatio = "NEAR_LIMIT_RATIO"
	ratio, err := strconv.ParseFloat(t.text(nearRatio, "0"), 32)
	if err != nil || ratio < 0 || ratio > 1 {
		t.fail(nearRatio, "expected a number from 0 to 1")
	}
	t.pass(nearRatio, "descriptors-near-ratio")
}

func (t *translator) headerNames(prefix, flag string) {
	limit := prefix + "LIMIT_HEADER"
	remaining := prefix + "REMAINING_HEADER"
	reset := prefix + "RESET_HEADER"
	names := []string{t.text(limit, "RateLimit-Limit"), t.text(remaining, "RateLimit-Remaining"), t.text(reset, "RateLimit-Reset")}
	t.flag(flag, strings.Join(names, ","), limit, remaining, reset)
}

package dropin

// withoutEffect lists, by the reason, the variables that plangate never needs to read.
// None of them could make it admit more, or check a certificate less.
var withoutEffect = map[string][]string{
	"links are followed, and names that start with a dot are skipped": {
		"RUNTIME_WATCH_ROOT", "RUNTIME_IGNOREDOTFILES",
	},
	"envoyproxy/ratelimit does not read it either; GRPC_CLIENT_TLS_CACERT makes gRPC clients show a certificate": {
		"GRPC_SERVER_TLS_CA_CERT",
	},
	"an old connection stays until its calls have ended": {
		"GRPC_MAX_CONNECTION_AGE_GRACE",
	},
	"plangate tries the xDS server again within two seconds": {
		"CONFIG_GRPC_XDS_SERVER_CONNECT_RETRY_INTERVAL", "XDS_CLIENT_BACKOFF_INITIAL_INTERVAL",
		"XDS_CLIENT_BACKOFF_MAX_INTERVAL", "XDS_CLIENT_BACKOFF_RANDOM_FACTOR", "XDS_CLIENT_BACKOFF_JITTER",
	},
	"an xDS response may have up to 256 MiB": {
		"XDS_CLIENT_MAX_MSG_SIZE_IN_BYTES",
	},
	"the metrics have the names of the default mapping, and times are in seconds": {
		"PROMETHEUS_MAPPER_YAML", "PROMETHEUS_RESPONSE_TIME_AS_MILLISECONDS",
	},
	"a refusal is always repeated from memory, for up to 250 ms": {
		"LOCAL_CACHE_SIZE_IN_BYTES",
	},
	"a counter expires when its window ends": {
		"EXPIRATION_JITTER_MAX_SECONDS",
	},
	"calls that wait go to Redis as one batch, on connections that plangate manages": {
		"REDIS_POOL_SIZE", "REDIS_POOL_ON_EMPTY_BEHAVIOR", "REDIS_PIPELINE_WINDOW", "REDIS_PIPELINE_LIMIT",
		"REDIS_CLUSTER_PIPELINE_PARALLELISM", "REDIS_MAX_INFLIGHT", "REDIS_TCP_KEEPALIVE", "REDIS_TCP_USER_TIMEOUT",
		"REDIS_CLOSE_CONNECTION_ON_READONLY_ERROR",
	},
	"REDIS_TIMEOUT bounds each trip to Redis": {
		"REDIS_IO_TIMEOUT",
	},
	"a replica is unhealthy until Redis first answers, and stays healthy through later outages": {
		"REDIS_STARTUP_INITIAL_INTERVAL", "REDIS_STARTUP_MAX_INTERVAL", "REDIS_STARTUP_MAX_ELAPSED_TIME",
		"REDIS_HEALTH_CHECK_ACTIVE_CONNECTION", "REDIS_HEALTH_CHECK_PING_INTERVAL", "REDIS_HEALTH_CHECK_FAILURE_THRESHOLD",
	},
}

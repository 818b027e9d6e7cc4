package dropin

import (
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// translate takes NAME=VALUE with spaces between.
func translate(variables string) (Settings, error) {
	environment := map[string]string{}
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		environment[name] = value
	}
	return Translate(func(name string) string { return environment[name] })
}

func TestVariablesBecomeFlags(t *testing.T) {
	const tcp = "REDIS_SOCKET_TYPE=tcp "
	password := testenv.WriteFile(t, "password", "secret\n")
	user := testenv.WriteFile(t, "user", "ann:secret\r\n")
	for _, c := range []struct{ variables, flags string }{
		{"", "--grpc=0.0.0.0:8081 --admin=0.0.0.0:8080 --debug-address=0.0.0.0:6070 --statsd=tcp://localhost:8125 " +
			"--descriptors=/srv/runtime_data/current/config --store=unix:///var/run/nutcracker/ratelimit.sock --log-level=warn"},
		{"HOST=::1 PORT=1 GRPC_UDS=/s LOG_LEVEL=TRACE", "--admin=[::1]:1 --grpc=unix:/s --log-level=debug"},
		{"RUNTIME_ROOT=/data RUNTIME_SUBDIRECTORY=ratelimit", "--descriptors=/data/ratelimit/config"},
		{"USE_PROMETHEUS=1 USE_DOG_STATSD=true", "--metrics-address=:9090 --statsd=udp://localhost:8125"},
		{"EXTRA_TAGS=a:1,b:2", "--statsd-tag=a=1 --statsd-tag=b=2"},
		{"CONFIG_TYPE=GRPC_XDS_SOTW CONFIG_GRPC_XDS_NODE_METADATA=a=1 FORCE_START_WITHOUT_INITIAL_CONFIG=true",
			"--xds=localhost:18000 --xds-node-metadata=a=1 --descriptors-ready=always"},
		{"FORCE_START_WITHOUT_INITIAL_CONFIG=true HEALTHY_WITH_AT_LEAST_ONE_CONFIG_LOADED=true", "--descriptors-ready=nonempty"},
		{"USE_CALENDAR_YEAR_RATE_LIMIT=true WEEK_RATE_LIMIT_RESET_DAY=Monday", "--descriptors-year-start=january --descriptors-week-start=monday"},
		{"LIMIT_REQUEST_RESET_HEADER=x", "--descriptors-request-header-names=RateLimit-Limit,RateLimit-Remaining,x"},
		{"STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT=true", "--descriptors-overdraft=true --descriptors-spare-others=true"},
		{"PLANGATE_DECISION_LOG=1", "--log-level=info"},
		{"CACHE_KEY_PREFIX=prod_", "--descriptors-namespace=prod_"},
		{"CACHE_KEY_PREFIX={secret}", "--descriptors-namespace=" + digestPrefix("{secret}")},
		{"TRACING_ENABLED=true OTEL_EXPORTER_OTLP_ENDPOINT=http://c:4318", "--traces=http://c:4318/v1/traces --traces-protocol=http"},

		{tcp + "REDIS_URL=r:1 REDIS_AUTH=p@/? REDIS_TLS=true REDIS_TLS_CACERT=ca", "--store=rediss://:p%40%2F%3F@r:1 --store-tls-ca=ca"},
		{tcp + "REDIS_URL=redis://ann:p@r:1/3", "--store=redis://ann:p@r:1/3"},
		{tcp + "REDIS_URL=r:1 REDIS_AUTH_FILE=" + password, "--store=redis://r:1 --store-password-file=" + password},
		{tcp + "REDIS_URL=r:1 REDIS_AUTH_FILE=" + user, "--store=redis://ann:secret@r:1"},
		{"REDIS_TYPE=CLUSTER REDIS_URL=a:1,b:2 REDIS_AUTH=ann:p", "--store=redis+cluster://ann:p@a:1,b:2"},
		{"REDIS_TYPE=sentinel REDIS_URL=main,a:1,b:2 REDIS_AUTH=p REDIS_SENTINEL_AUTH=s",
			"--store=redis+sentinel://:s@a:1,b:2?master_name=main&password=p&username="},
	} {
		settings, err := translate(c.variables)
		for flag := range strings.FieldsSeq(c.flags) {
			if err != nil || !slices.Contains(settings.Args, flag) {
				t.Errorf("%s: %v; %s is missing from %q", c.variables, err, flag, settings.Args)
			}
		}
	}
}

func TestADefaultYieldsToPlangatesOwnVariable(t *testing.T) {
	settings, err := translate("PLANGATE_STORE=memory PLANGATE_GRPC=:1 GRPC_PORT=2 USE_STATSD=false")
	flags := strings.Join(settings.Args, " ")
	if err != nil || strings.Contains(flags, "--store") || strings.Contains(flags, "--statsd") || !strings.Contains(flags, "--grpc=0.0.0.0:2") {
		t.Error(flags, err)
	}
}

func TestAVariableThatMattersAndCannotBeHonouredIsNamed(t *testing.T) {
	// The first variable of each is the one at fault.
	for _, variables := range []string{
		"BACKEND_TYPE=memcache",
		"REDIS_AWS_IAM_AUTH=true",
		"REDIS_PERSECOND_TLS=true REDIS_PERSECOND=true",
		"REDIS_TLS=true",
		"REDIS_URL=secret:6379",
		"REDIS_URL=redis://:secret%zz@r:1",
		"REDIS_URL=main REDIS_TYPE=sentinel",
		"REDIS_AUTH_FILE=/secret",
		"GRPC_SERVER_USE_TLS=true",
		"GRPC_CLIENT_TLS_SAN=a GRPC_SERVER_USE_TLS=true GRPC_SERVER_TLS_CERT=c GRPC_SERVER_TLS_KEY=k",
		"CONFIG_TYPE=HTTP",
		"SHADOW_MODE=yes",
		"PORT=tcp://10.0.0.1:80",
		"NEAR_LIMIT_RATIO=80",
		"WEEK_RATE_LIMIT_RESET_DAY=mon",
	} {
		name, _, _ := strings.Cut(variables, "=")
		_, err := translate(variables)
		if err == nil || !strings.HasPrefix(err.Error(), name+":") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", variables, err)
		}
	}
}

func TestEveryOtherVariableWithoutEffectGetsOneNotice(t *testing.T) {
	settings, err := translate("REDIS_POOL_SIZE=5 REDIS_PERSECOND=true LOG_FORMAT=text REDIS_TLS_CACERT=ca SHADOW_MODE=true")
	var names []string
	for _, notice := range settings.Notices {
		names = append(names, notice.Variable)
	}
	if err != nil || strings.Join(names, " ") != "LOG_FORMAT REDIS_PERSECOND REDIS_POOL_SIZE REDIS_TLS_CACERT" {
		t.Error(names, err)
	}
}

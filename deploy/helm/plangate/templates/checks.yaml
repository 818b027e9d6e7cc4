{{- /* Refuses values that would count wrongly, leak a secret or not start. */ -}}
{{- $store := .Values.store -}}
{{- $kind := include "plangate.storeKind" . -}}

{{- if and (eq $kind "shared") (not $store.urlSecret.name) (not (contains "://" $store.url)) -}}
{{- fail "store.url is memory, sqlite:/data/FILE or a URL such as redis://HOST:PORT" -}}
{{- end -}}

{{- if and (ne $kind "shared") (gt (int .Values.replicas) 1) -}}
{{- fail (printf "replicas is %d, but on the %s store each would count alone and admit the whole limit; set store.url to a Redis, or replicas to 1" (int .Values.replicas) $kind) -}}
{{- end -}}

{{- if and (eq $kind "sqlite") (not (and $store.claim (regexMatch "^(?i:sqlite):/data/." (trim $store.url)))) -}}
{{- fail "SQLite needs a volume: name a PersistentVolumeClaim in store.claim, and set store.url to sqlite:/data/FILE" -}}
{{- end -}}

{{- if regexMatch "://[^/@]*:.*@|[?&]password=" $store.url -}}
{{- fail "store.url has a password, which anyone who can list pods would see; use store.passwordSecret or store.urlSecret" -}}
{{- end -}}

{{- if and $store.urlSecret.name (ne $store.url "memory") -}}
{{- fail "set store.url or store.urlSecret, not both" -}}
{{- end -}}

{{- if and (ne $kind "shared") (or $store.passwordSecret.name $store.caSecret.name) -}}
{{- fail (printf "store.passwordSecret and store.caSecret are for Redis, but the store is %s; set store.url" $kind) -}}
{{- end -}}

{{- range .Values.extraArgs -}}
{{- if regexMatch "^--(store|books|policy|grpc|admin|admin-token)(=|$)" . -}}
{{- fail (printf "extraArgs cannot have %s, which the chart sets from its own values" (first (splitList "=" .))) -}}
{{- end -}}
{{- end -}}

{{- if and .Values.policyConfigMap .Values.policySecret -}}
{{- fail "set policyConfigMap or policySecret, not both" -}}
{{- end -}}

{{- if and .Values.grpcTLS.verifyClients (not .Values.grpcTLS.secret) -}}
{{- fail "grpcTLS.verifyClients needs grpcTLS.secret" -}}
{{- end -}}

{{- if .Values.networkPolicy.enabled -}}
{{- if not .Values.networkPolicy.grpcFrom -}}
{{- fail "networkPolicy.grpcFrom is empty; list Envoy's pods there" -}}
{{- end -}}
{{- if and .Values.serviceMonitor.enabled (not .Values.networkPolicy.adminFrom) -}}
{{- fail "the network policy would keep Prometheus out; list its pods in networkPolicy.adminFrom" -}}
{{- end -}}
{{- end -}}

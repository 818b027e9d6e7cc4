# Reports the end of each request to plangate. A policy needs this for
# concurrent, and for a charge that depends on the response. x-usage stands for
# the header that a charge's response_header names.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: plangate-settling
  namespace: default
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: plangate-settling
      operation:
        op: add
        path: ""
        value:
          name: plangate-settling
          type: STRICT_DNS
          dns_lookup_family: V4_PREFERRED
          connect_timeout: 1s
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              explicit_http_config: {http2_protocol_options: {}}
          circuit_breakers:
            thresholds: [{max_pending_requests: 20000, max_requests: 20000}]
          load_assignment:
            cluster_name: plangate-settling
            endpoints:
              - lb_endpoints:
                  - endpoint:
                      address:
                        socket_address: {address: plangate.plangate.svc.cluster.local, port_value: 8081}
    # A listener's name is NAMESPACE/GATEWAY/LISTENER.
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: default/eg/http
      operation:
        op: add
        path: /default_filter_chain/filters/0/typed_config/http_filters/0
        value:
          name: plangate.read_amounts
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
            response_rules:
              - header: x-usage
                on_header_present: {metadata_namespace: plangate.response, key: response_header.x-usage, type: STRING}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: default/eg/http
      operation:
        op: add
        path: /default_filter_chain/filters/0/typed_config/http_filters/0
        value:
          name: plangate.settle
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: plangate
            timeout: 2s
            rate_limit_service:
              transport_api_version: V3
              grpc_service:
                envoy_grpc:
                  cluster_name: plangate-settling
                  authority: plangate.plangate.svc.cluster.local
            rate_limits:
              # A request without a ticket makes no call.
              - apply_on_stream_done: true
                actions:
                  - metadata:
                      descriptor_key: plangate_ticket
                      metadata_key: {key: envoy.filters.http.ext_authz, path: [{key: ticket}]}
                  - extension:
                      name: envoy.rate_limit_descriptors.expr
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                        descriptor_key: response_status
                        text: response.code
                        skip_if_error: true
                  - extension:
                      name: envoy.rate_limit_descriptors.expr
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                        descriptor_key: response_flags
                        text: response.flags
                        skip_if_error: true
                  - metadata:
                      descriptor_key: response_header.x-usage
                      metadata_key: {key: plangate.response, path: [{key: response_header.x-usage}]}
                      skip_if_absent: true
---
# Replaces the SecurityPolicy of security-policy.yaml, to tell plangate what the
# patch supplies.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: plangate
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  # headersToExtAuth stays unset, so that plangate sees every header.
  extAuth:
    timeout: 2s
    statusOnError: 503
    failOpen: false
    grpc:
      backendRefs:
        - {name: plangate, namespace: plangate, port: 8081}
      backendSettings:
        # The default of 1,024 calls would turn a burst into errors. Add no
        # retry: a repeated call would charge twice.
        circuitBreaker: {maxPendingRequests: 20000, maxParallelRequests: 20000}
    contextExtensions:
      - {name: plangate_supplies, type: Value, value: settles response_header.x-usage}

# Inserts plangate's filters into these listeners, after their own, and replaces none.
# It needs extensionApis.enableEnvoyPatchPolicy in Envoy Gateway's config.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: "plangate-eg"
  namespace: "default"
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: "eg"}
  # This is applied after other patches, so that their filters come first too.
  priority: 1000
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: plangate
      operation:
        op: add
        path: ""
        value:
          name: plangate
          type: STRICT_DNS
          dns_lookup_family: V4_PREFERRED
          connect_timeout: 1s
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              explicit_http_config:
                http2_protocol_options:
                  # A replica that has frozen loses its connection within 5 s, and the responses that it follows go on.
                  connection_keepalive: {interval: 1s, timeout: 3s}
          # The default of 1,024 calls would turn a burst into errors, and each followed
          # request keeps a call open. There are no retries: a repeated call would charge twice.
          circuit_breakers:
            thresholds: [{max_connections: 1024, max_pending_requests: 60000, max_requests: 60000, max_retries: 0}]
          health_checks:
            - grpc_health_check: {}
              interval: 0.5s
              no_traffic_interval: 0.5s
              timeout: 2s
              healthy_threshold: 1
              unhealthy_threshold: 2
          # Replicas that fail their checks are tried only when all do.
          common_lb_config: {healthy_panic_threshold: {value: 1}}
          load_assignment:
            cluster_name: plangate
            endpoints:
              - lb_endpoints:
                  - endpoint: {address: {socket_address: {address: "plangate.plangate.svc.cluster.local", port_value: 8081}}}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "tcp-80"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.router')]"
        value:
          name: plangate.set_pending
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            # plangate removes this header when it lets the request go on.
            mutations:
              request_mutations:
                - append:
                    header: {key: x-plangate-pending, value: "true"}
                    append_action: OVERWRITE_IF_EXISTS_OR_ADD
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "tcp-80"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.router')]"
        value:
          name: plangate.decide
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
            # A replica that dies must cut no response.
            failure_mode_allow: true
            message_timeout: 2s
            # plangate extends that for a request that waits for room.
            max_message_timeout: 243s
            # plangate asks for the rest, request by request. So what an earlier filter answers opens no stream.
            processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
            allow_mode_override: true
            # This tells a timeout of Envoy's from a failure of the API's.
            response_attributes: [response.code_details]
            # The call has no timeout, as it lasts as long as the request.
            grpc_service:
              envoy_grpc: {cluster_name: "plangate", authority: "plangate.plangate.svc.cluster.local"}
              initial_metadata:
                # "buffers" is how many bytes of large request bodies each replica has Envoy hold at once. Past it, they get 503.
                - {key: x-plangate-supplies, value: "body path method host settles follows response_header.x-usage buffers.536870912"}
                - {key: x-plangate-peer, value: "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%"}
            metadata_options:
              receiving_namespaces: {untyped: [plangate]}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "tcp-80"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.router')]"
        value:
          name: plangate.refuse_pending
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
            # ext_proc lets a request go on when plangate fails. If that was before it had answered, the request ends here.
            headers: [{name: x-plangate-pending, present_match: true}]
            abort: {http_status: 503, percentage: {numerator: 100}}
            # The runtime's settings for injecting faults must not change this filter.
            abort_percent_runtime: plangate.pending.percent
            abort_http_status_runtime: plangate.pending.status
            max_active_faults_runtime: plangate.pending.most

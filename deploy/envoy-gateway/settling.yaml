# Swaps the SecurityPolicy's filter for plangate's own, which supply what this policy needs.
# Set extensionApis.enableEnvoyPatchPolicy in Envoy Gateway's config. Where this is not
# applied, plangate answers 503 to each request that needs it.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: plangate-settling
  namespace: "default"
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: "eg"}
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
              explicit_http_config: {http2_protocol_options: {}}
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
      name: "default/eg/http"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.ext_authz/securitypolicy/default/plangate')]"
        value:
          name: plangate.settle
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: "plangate"
            timeout: 2s
            rate_limit_service:
              transport_api_version: V3
              grpc_service: {envoy_grpc: {cluster_name: "plangate", authority: "plangate.plangate.svc.cluster.local"}}
            rate_limits:
              # Settles a request when it ends. Without a ticket there is no call.
              - apply_on_stream_done: true
                actions:
                  - metadata:
                      descriptor_key: plangate_ticket
                      metadata_key: {key: envoy.filters.http.ext_authz, path: [{key: ticket}]}
                  - extension:
                      name: envoy.rate_limit_descriptors.expr
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                        skip_if_error: true
                        descriptor_key: response_status
                        text: response.code
                  - extension:
                      name: envoy.rate_limit_descriptors.expr
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                        skip_if_error: true
                        descriptor_key: response_flags
                        text: response.flags
                  - metadata:
                      descriptor_key: "response_grpc_status"
                      metadata_key: {key: plangate.response, path: [{key: "response_grpc_status"}]}
                      skip_if_absent: true
                  - metadata:
                      descriptor_key: "response_header.x-usage"
                      metadata_key: {key: plangate.response, path: [{key: "response_header.x-usage"}]}
                      skip_if_absent: true
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "default/eg/http"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.ext_authz/securitypolicy/default/plangate')]"
        value:
          name: plangate.decide
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            transport_api_version: V3
            status_on_error: {code: ServiceUnavailable}
            encode_raw_headers: true
            grpc_service:
              envoy_grpc: {cluster_name: "plangate", authority: "plangate.plangate.svc.cluster.local"}
              timeout: 2s
              initial_metadata:
                - {key: x-plangate-supplies, value: "path method host settles follows header.x-api-key response_header.x-usage"}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "default/eg/http"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.ext_authz/securitypolicy/default/plangate')]"
        value:
          name: plangate.read_response_headers
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
            response_rules:
              - header: "x-usage"
                on_header_present: {metadata_namespace: plangate.response, key: "response_header.x-usage", type: STRING}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "default/eg/http"
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.ext_authz/securitypolicy/default/plangate')]"
        value:
          name: plangate.read_grpc_status
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            clear_route_cache: false
            default_source_code:
              inline_string: |
                -- A gRPC call that failed still has the HTTP status 200. Its own status comes in
                -- the headers or the trailers. The body passes while this waits for those.

                ---@param response table Envoy's stream handle
                function envoy_on_response(response)
                  local content_type = response:headers():get("content-type") or ""
                  if not content_type:find("^application/grpc") then
                    return
                  end
                  local status = response:headers():get("grpc-status")
                  if not status then
                    local trailers = response:trailers()
                    status = trailers and trailers:get("grpc-status")
                  end
                  if status then
                    response:streamInfo():dynamicMetadata():set("plangate.response", "response_grpc_status", status)
                  end
                end
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: "default/eg/http"
      operation:
        op: replace
        jsonPath: "..http_filters[?(@.name=='envoy.filters.http.ext_authz/securitypolicy/default/plangate')]"
        value:
          name: plangate.follow
          typed_config:
            # Only a request that plangate wants to follow goes through ext_proc.
            "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
            xds_matcher:
              matcher_list:
                matchers:
                  - predicate:
                      not_matcher:
                        single_predicate:
                          input:
                            name: follow
                            typed_config:
                              "@type": type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.DynamicMetadataInput
                              filter: envoy.filters.http.ext_authz
                              path: [{key: follow}]
                          custom_match:
                            name: is_present
                            typed_config:
                              "@type": type.googleapis.com/envoy.extensions.matching.input_matchers.metadata.v3.Metadata
                              value: {present_match: true}
                    on_match:
                      action:
                        name: skip
                        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
            extension_config:
              name: envoy.filters.http.ext_proc
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                # The call has no timeout, as it lasts as long as the request.
                grpc_service: {envoy_grpc: {cluster_name: "plangate", authority: "plangate.plangate.svc.cluster.local"}}
                # A replica that dies must cut no response.
                failure_mode_allow: true
                message_timeout: 2s
                # plangate asks for the bodies that it needs, request by request.
                allow_mode_override: true
                # Waiting for trailers keeps the call open until the response ends.
                processing_mode: {request_header_mode: SEND, response_header_mode: SEND, response_trailer_mode: SEND}
                metadata_options: {forwarding_namespaces: {untyped: [envoy.filters.http.ext_authz]}}

# Swaps the provider's filter for plangate's own, which supply what this policy needs.
# It applies from Istio 1.28 on. An older one would silently drop parts of it, so there
# it is left out whole, and plangate answers 503 to each request that needs it.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: plangate-settling
  namespace: "istio-system"
spec:
  workloadSelector:
    labels: {"istio": "ingressgateway"}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plangate.settle
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: "plangate"
            timeout: 2s
            rate_limit_service:
              transport_api_version: V3
              grpc_service: {envoy_grpc: {cluster_name: "outbound|8081||plangate.plangate.svc.cluster.local", authority: "plangate.plangate.svc.cluster.local"}}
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
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plangate.decide
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            transport_api_version: V3
            status_on_error: {code: ServiceUnavailable}
            encode_raw_headers: true
            grpc_service:
              envoy_grpc: {cluster_name: "outbound|8081||plangate.plangate.svc.cluster.local", authority: "plangate.plangate.svc.cluster.local"}
              timeout: 2s
              initial_metadata:
                - {key: x-plangate-supplies, value: "path method host settles follows header.x-api-key response_header.x-usage"}
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plangate.read_response_headers
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
            response_rules:
              - header: "x-usage"
                on_header_present: {metadata_namespace: plangate.response, key: "response_header.x-usage", type: STRING}
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: INSERT_BEFORE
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
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plangate.mark_followed
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations:
              request_mutations:
                # This sets the ticket, or nothing if there is none.
                - append:
                    header: {key: x-plangate-follow, value: "%DYNAMIC_METADATA(envoy.filters.http.ext_authz:follow)%"}
                    append_action: OVERWRITE_IF_EXISTS_OR_ADD
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: INSERT_BEFORE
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
                            name: mark
                            typed_config:
                              "@type": type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput
                              header_name: x-plangate-follow
                          value_match: {safe_regex: {google_re2: {}, regex: ".+"}}
                    on_match:
                      action:
                        name: skip
                        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
            extension_config:
              name: envoy.filters.http.ext_proc
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                # The call has no timeout, as it lasts as long as the request.
                grpc_service: {envoy_grpc: {cluster_name: "outbound|8081||plangate.plangate.svc.cluster.local", authority: "plangate.plangate.svc.cluster.local"}}
                # A replica that dies must cut no response.
                failure_mode_allow: true
                message_timeout: 2s
                # plangate asks for the bodies that it needs, request by request.
                allow_mode_override: true
                # Waiting for trailers keeps the call open until the response ends.
                processing_mode: {request_header_mode: SEND, response_header_mode: SEND, response_trailer_mode: SEND}
                metadata_options: {forwarding_namespaces: {untyped: [envoy.filters.http.ext_authz]}}
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^(1\.(2[89]|[3-9]\d|\d{3})|[2-9]\.).*'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ext_authz}
      patch:
        operation: REPLACE
        value:
          name: plangate.unmark_followed
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations:
              request_mutations: [{remove: x-plangate-follow}]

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
              subFilter: {name: envoy.filters.http.router}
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
              subFilter: {name: envoy.filters.http.router}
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
        operation: REPLACE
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
                - {key: x-plangate-supplies, value: "path method host settles header.x-api-key response_header.x-usage"}

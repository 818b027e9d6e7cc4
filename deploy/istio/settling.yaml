# Reports the end of each request to plangate. A policy needs this for
# concurrent, and for a charge that depends on the response. x-usage stands for
# the header that a charge's response_header names.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: plangate-settling
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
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
                  cluster_name: outbound|8081||plangate.plangate.svc.cluster.local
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
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plangate.read_amounts
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
            response_rules:
              - header: x-usage
                on_header_present: {metadata_namespace: plangate.response, key: response_header.x-usage, type: STRING}
    # Tells plangate what the filters above supply.
    - applyTo: VIRTUAL_HOST
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.ext_authz:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              check_settings:
                context_extensions: {plangate_supplies: settles response_header.x-usage}

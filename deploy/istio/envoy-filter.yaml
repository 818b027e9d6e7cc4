# Inserts plangate's filters into the gateway, after its own, and replaces none.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: "plangate-ingressgateway"
  namespace: "istio-system"
  annotations:
    # For an istiod that sends a gateway only the clusters that its routes name.
    envoyfilter.istio.io/referenced-services: "plangate.plangate.svc.cluster.local"
spec:
  workloadSelector:
    labels: {"istio": "ingressgateway"}
  # This is applied after other EnvoyFilters, so that their filters come first too.
  priority: 1000
  configPatches:
    - applyTo: CLUSTER
      match:
        context: GATEWAY
        cluster: {name: "outbound|8081||plangate.plangate.svc.cluster.local"}
      patch:
        operation: MERGE
        value:
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              explicit_http_config:
                http2_protocol_options:
                  # A replica that has frozen loses its connection within 5 s, and the responses that it follows go on.
                  connection_keepalive: {interval: 1s, timeout: 3s}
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
          name: plangate.set_pending
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            # plangate removes this header when it lets the request go on.
            mutations:
              request_mutations:
                - append:
                    header: {key: x-plangate-pending, value: "true"}
                    append_action: OVERWRITE_IF_EXISTS_OR_ADD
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
              envoy_grpc: {cluster_name: "outbound|8081||plangate.plangate.svc.cluster.local", authority: "plangate.plangate.svc.cluster.local"}
              initial_metadata:
                # "buffers" is how many bytes of large request bodies each replica has Envoy hold at once. Past it, they get 503.
                - {key: x-plangate-supplies, value: "body path method host settles follows response_header.x-usage buffers.536870912"}
                - {key: x-plangate-peer, value: "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%"}
            metadata_options:
              receiving_namespaces: {untyped: [plangate]}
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
    # Before 1.28, Istio would silently drop parts of those filters. It gets this one, which
    # declares nothing, so plangate answers 503 to each request that needs more than its headers.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {proxyVersion: '^1\.(1?\d|2[0-7])(\D.*)?$'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plangate.decide
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            transport_api_version: V3
            status_on_error: {code: ServiceUnavailable}
            grpc_service:
              envoy_grpc: {cluster_name: "outbound|8081||plangate.plangate.svc.cluster.local", authority: "plangate.plangate.svc.cluster.local"}
              timeout: 2s

# Written by `plangate envoy`. plangate logs when a changed policy needs it written again.
static_resources:
  listeners:
    - name: module_10000
      address: {socket_address: {address: "0.0.0.0", port_value: 10000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: module
                stream_idle_timeout: 900s
                http_protocol_options:
                  accept_http_10: true
                  default_host_for_http_10: localhost
                  # Envoy would answer 403 to an offer of any other protocol than WebSocket, such as TLS/1.2.
                  ignore_http_11_upgrade: [{safe_regex: {regex: "(?i)([^w]|w[^e]|we[^b]|web[^s]).*"}}]
                upgrade_configs: [{upgrade_type: websocket}]
                # Without this, Envoy believes whatever a client writes in x-forwarded-for.
                use_remote_address: true
                xff_num_trusted_hops: 0
                early_header_mutation_extensions:
                  - name: plangate.drop_forged_headers
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      # Many servers read x_api_key or x.api.key as x-api-key, so such spellings go too.
                      mutations:
                        - remove_on_match:
                            key_matcher:
                              safe_regex:
                                regex: 'x[!-.^-\x60|-~]plangate[!-.^-\x60|-~][!-~]*'
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      # This removes the API's own; plangate's are added afterwards.
                      response_headers_to_remove:
                        - "x-ratelimit-limit"
                        - "x-ratelimit-remaining"
                        - "x-ratelimit-reset"
                      routes:
                        - match: {prefix: /}
                          route:
                            cluster: api
                            # Streams run on, until they are idle for too long.
                            timeout: 0s
                http_filters:
                  - name: plangate.decide
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilter
                      # Envoy finds libplangate.so by ENVOY_DYNAMIC_MODULES_SEARCH_PATH. Go code cannot be unloaded.
                      dynamic_module_config: {name: plangate, do_not_close: true}
                      filter_name: plangate
                      filter_config:
                        "@type": type.googleapis.com/google.protobuf.Struct
                        value:
                          # "buffers" is how many bytes of large request bodies Envoy holds at once. Past it, they get 503.
                          plangate_supplies: "body path method host settles follows appends_peer trusts.0_hops buffers.536870912"
                          # These are flags of plangate serve. Its variables work too.
                          admin: "0.0.0.0:8080"
                          policy: "plangate.yaml"
                          store: "redis://redis:6379"
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: api
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      circuit_breakers:
        thresholds: [{max_connections: 20000, max_pending_requests: 20000, max_requests: 20000, max_retries: 20000}]
      # A NAT gateway forgets a connection that is silent for minutes, as one to a model may be.
      upstream_connection_options: {tcp_keepalive: {keepalive_time: 60}}
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: "api", port_value: 8000}}}

# Written by `plangate envoy`. plangate logs when a changed policy needs it written again.
static_resources:
  listeners:
    - name: module_11111
      address: {socket_address: {address: "127.0.0.1", port_value: 11111}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: module
                http_protocol_options:
                  accept_http_10: true
                  default_host_for_http_10: localhost
                  # Envoy would answer 403 to an offer of any other protocol than WebSocket, such as TLS/1.2.
                  ignore_http_11_upgrade: [{safe_regex: {regex: "(?i)([^w]|w[^e]|we[^b]|web[^s]).*"}}]
                upgrade_configs: [{upgrade_type: websocket}]
                # Without this, Envoy believes whatever a client writes in x-forwarded-for.
                use_remote_address: true
                xff_num_trusted_hops: 1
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
                      request_headers_to_remove:
                        - "x-api-key"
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
                          plangate_supplies: "body path method host settles follows appends_peer response_header.x-rows trusts.1_hops"
                          # These are flags of plangate serve. Its variables work too.
                          admin: "127.0.0.1:33333"
                          policy: "policy-with-bodies.yaml"
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: api
      type: STATIC
      circuit_breakers:
        thresholds: [{max_connections: 20000, max_pending_requests: 20000, max_requests: 20000, max_retries: 20000}]
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 22222}}}

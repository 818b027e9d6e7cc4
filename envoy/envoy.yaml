# Written by `plangate envoy`. plangate logs when a changed policy needs it written again.
static_resources:
  listeners:
    - name: extauthz_10000
      address: {socket_address: {address: "0.0.0.0", port_value: 10000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: extauthz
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
                      typed_per_filter_config:
                        plangate.decide:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                          check_settings:
                            context_extensions: {plangate_supplies: "path method host settles appends_peer header.x-api-key trusts.0_hops"}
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
                  - name: plangate.settle
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: "plangate"
                      timeout: 2s
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service: {envoy_grpc: {cluster_name: "plangate"}}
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
                  - name: plangate.decide
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      status_on_error: {code: ServiceUnavailable}
                      encode_raw_headers: true
                      grpc_service:
                        envoy_grpc: {cluster_name: "plangate"}
                        timeout: 2s
                        initial_metadata:
                          # A Check names only the peer, which may be a load balancer.
                          - {key: x-plangate-address, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
    - name: ratelimit_10001
      address: {socket_address: {address: "0.0.0.0", port_value: 10001}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ratelimit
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
                                regex: 'x[!-.^-\x60|-~]plangate[!-.^-\x60|-~][!-~]*|x[!-,.^-\x60|-~]api[!-.^-\x60|-~]key|x[!-.^-\x60|-~]api[!-,.^-\x60|-~]key|x[!-,.^-\x60|-~]forwarded[!-.^-\x60|-~]for|x[!-.^-\x60|-~]forwarded[!-,.^-\x60|-~]for'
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
                local_reply_config:
                  mappers:
                    - status_code: 200
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "200"}}}
                    - status_code: 400
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "400"}}}
                    - status_code: 401
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "401"}}}
                    - status_code: 402
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "402"}}}
                    - status_code: 403
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "403"}}}
                    - status_code: 414
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "414"}}}
                    - status_code: 503
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "503"}}}
                http_filters:
                  - name: plangate.decide
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: "plangate"
                      timeout: 2s
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service: {envoy_grpc: {cluster_name: "plangate"}}
                      failure_mode_deny: true
                      status_on_error: {code: ServiceUnavailable}
                      disable_x_envoy_ratelimited_header: true
                      rate_limits:
                        # One action without a value would drop the descriptor, and with it every limit.
                        - actions:
                            - generic_key: {descriptor_key: plangate_supplies, descriptor_value: "path method host settles appends_peer header.x-api-key trusts.0_hops"}
                            - request_headers: {descriptor_key: path, header_name: ":path", skip_if_absent: true}
                            - request_headers: {descriptor_key: method, header_name: ":method", skip_if_absent: true}
                            - request_headers: {descriptor_key: host, header_name: ":authority", skip_if_absent: true}
                            - request_headers: {descriptor_key: forwarded_for, header_name: x-forwarded-for, skip_if_absent: true}
                            # These join a header's repeated lines; request_headers would send only the first.
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  skip_if_error: true
                                  descriptor_key: "header.x-api-key"
                                  text: "request.headers['x-api-key']"
                            # For the shared-bucket detector. Where a rule reads it too, the entry above counts.
                            - request_headers: {descriptor_key: header.user-agent, header_name: user-agent, skip_if_absent: true}
                        # This action has no value on a Unix socket and cannot be skipped, so it stands apart.
                        - actions: [{remote_address: {}}]
                        # Settles a request when it ends. Without a ticket there is no call.
                        - apply_on_stream_done: true
                          actions:
                            - metadata:
                                descriptor_key: plangate_ticket
                                metadata_key: {key: envoy.filters.http.ratelimit, path: [{key: ticket}]}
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
    - name: plangate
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
              - endpoint: {address: {socket_address: {address: "plangate-1", port_value: 8081}}}
              - endpoint: {address: {socket_address: {address: "plangate-2", port_value: 8081}}}

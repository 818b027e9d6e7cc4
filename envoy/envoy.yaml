# Written by `plangate envoy`. Generate it again when the policy changes its
# identity, headers or refusal, or a rule reads something new.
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
                # Without this, Envoy believes whatever a client writes in x-forwarded-for.
                use_remote_address: true
                xff_num_trusted_hops: 0
                early_header_mutation_extensions:
                  - name: drop_forged_headers
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations:
                        - remove_on_match: {key_matcher: {prefix: x-plangate-}}
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      typed_per_filter_config:
                        envoy.filters.http.ext_authz:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                          check_settings:
                            context_extensions: {plangate_supplies: "path method host settles appends_peer header.x-api-key trusts.0_hops"}
                      # This removes the API's own; plangate's are added afterwards.
                      response_headers_to_remove:
                        - "x-ratelimit-limit"
                        - "x-ratelimit-remaining"
                        - "x-ratelimit-reset"
                      routes:
                        # No timeout, so that streams run on; Envoy still ends one that is idle for 5 minutes.
                        - match: {prefix: /}
                          route: {cluster: api, timeout: 0s}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      status_on_error: {code: ServiceUnavailable}
                      encode_raw_headers: true
                      grpc_service:
                        envoy_grpc: {cluster_name: plangate}
                        timeout: 2s
                        # A Check names only the peer, which may be a load balancer.
                        initial_metadata: [{key: x-plangate-address, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"}]
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: "plangate"
                      timeout: 2s
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service: {envoy_grpc: {cluster_name: plangate}}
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
                # Without this, Envoy believes whatever a client writes in x-forwarded-for.
                use_remote_address: true
                xff_num_trusted_hops: 0
                early_header_mutation_extensions:
                  - name: drop_forged_headers
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations:
                        - remove_on_match: {key_matcher: {prefix: x-plangate-}}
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
                        # No timeout, so that streams run on; Envoy still ends one that is idle for 5 minutes.
                        - match: {prefix: /}
                          route: {cluster: api, timeout: 0s}
                # A rate limit service cannot pick its status, so plangate names it in metadata.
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
                    - status_code: 403
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "403"}}}
                    - status_code: 503
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "503"}}}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: "plangate"
                      timeout: 2s
                      failure_mode_deny: true
                      status_on_error: {code: ServiceUnavailable}
                      disable_x_envoy_ratelimited_header: true
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service: {envoy_grpc: {cluster_name: plangate}}
                      rate_limits:
                        # One action that fails would drop the descriptor, and with it every limit.
                        - actions:
                            - generic_key: {descriptor_key: plangate_supplies, descriptor_value: "path method host settles appends_peer header.x-api-key trusts.0_hops"}
                            - remote_address: {}
                            - request_headers: {descriptor_key: path, header_name: ":path", skip_if_absent: true}
                            - request_headers: {descriptor_key: method, header_name: ":method", skip_if_absent: true}
                            - request_headers: {descriptor_key: host, header_name: ":authority", skip_if_absent: true}
                            - request_headers: {descriptor_key: forwarded_for, header_name: x-forwarded-for, skip_if_absent: true}
                            # These join a header's repeated lines; request_headers would send only the first.
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  descriptor_key: "header.x-api-key"
                                  text: "request.headers['x-api-key']"
                                  skip_if_error: true
                            # For the shared-bucket detector. Where a rule reads it too, the entry above counts.
                            - request_headers: {descriptor_key: header.user-agent, header_name: user-agent, skip_if_absent: true}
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
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: api
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      circuit_breakers:
        thresholds: [{max_connections: 20000, max_pending_requests: 20000, max_requests: 20000}]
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
          explicit_http_config: {http2_protocol_options: {}}
      # The default of 1,024 calls would turn a burst into errors. There are no
      # retries: a repeated call would charge twice.
      circuit_breakers:
        thresholds: [{max_connections: 1024, max_pending_requests: 20000, max_requests: 20000, max_retries: 0}]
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

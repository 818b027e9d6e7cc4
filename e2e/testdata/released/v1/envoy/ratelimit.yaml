# Written by `plangate envoy`. Generate it again when the policy changes its
# identity, headers or refusal, or a rule reads something new.
static_resources:
  listeners:
    - name: ratelimit_11111
      address: {socket_address: {address: "127.0.0.1", port_value: 11111}}
      # Envoy holds a JSON response whole to read its usage, and fails a larger one.
      per_connection_buffer_limit_bytes: 33554432
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ratelimit
                http2_protocol_options: {initial_stream_window_size: 33554432, initial_connection_window_size: 33554432}
                # Without this, Envoy believes whatever a client writes in x-forwarded-for.
                use_remote_address: true
                xff_num_trusted_hops: 1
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
                      request_headers_to_remove:
                        - "x-api-key"
                      # This removes the API's own; plangate's are added afterwards.
                      response_headers_to_remove:
                        - "x-ratelimit-limit"
                        - "x-ratelimit-remaining"
                        - "x-ratelimit-reset"
                      routes:
                        - match: {prefix: /, query_parameters: [{name: "key", present_match: true}]}
                          route: {cluster: api, timeout: 0s}
                          typed_per_filter_config:
                            strip_key:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutationPerRoute
                              mutations:
                                query_parameter_mutations: [{remove: "key"}]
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
                            - generic_key: {descriptor_key: plangate_supplies, descriptor_value: "path method host settles appends_peer header.x-api-key header.x-mode response_header.x-rows response_json.usage.total_tokens trusts.1_hops"}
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
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  descriptor_key: "header.x-mode"
                                  text: "request.headers['x-mode']"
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
                            - metadata:
                                descriptor_key: "response_header.x-rows"
                                metadata_key: {key: plangate.response, path: [{key: "response_header.x-rows"}]}
                                skip_if_absent: true
                            # Envoy prints a double to six digits, so a number is rounded up here.
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  descriptor_key: "response_json.usage.total_tokens"
                                  text: >-
                                    type(metadata.filter_metadata['plangate.response']['response_json.usage.total_tokens']) == double
                                    && metadata.filter_metadata['plangate.response']['response_json.usage.total_tokens'] >= 0.0
                                    ? int(metadata.filter_metadata['plangate.response']['response_json.usage.total_tokens'] + 0.999999)
                                    : metadata.filter_metadata['plangate.response']['response_json.usage.total_tokens']
                                  skip_if_error: true
                  - name: strip_key
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                  - name: read_amounts_from_headers
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
                      response_rules:
                        - header: "x-rows"
                          on_header_present: {metadata_namespace: plangate.response, key: "response_header.x-rows", type: STRING}
                  # A compressed or partial body would hide its usage.
                  - name: ask_for_a_plain_body
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                      xds_matcher:
                        matcher_list:
                          matchers:
                            - predicate:
                                single_predicate:
                                  input:
                                    name: reads_body
                                    typed_config:
                                      "@type": type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.DynamicMetadataInput
                                      filter: envoy.filters.http.ratelimit
                                      path: [{key: reads_body}]
                                  custom_match:
                                    name: is_not_true
                                    typed_config:
                                      "@type": type.googleapis.com/envoy.extensions.matching.input_matchers.metadata.v3.Metadata
                                      value: {string_match: {exact: "true"}}
                                      invert: true
                              on_match:
                                action:
                                  name: skip
                                  typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
                      extension_config:
                        name: envoy.filters.http.header_mutation
                        typed_config:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                          mutations:
                            request_mutations:
                              - append: {header: {key: accept-encoding, value: identity}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
                              - remove: range
                  - name: read_amounts_from_json
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                      xds_matcher:
                        matcher_list:
                          matchers:
                            - predicate:
                                single_predicate:
                                  input:
                                    name: reads_body
                                    typed_config:
                                      "@type": type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.DynamicMetadataInput
                                      filter: envoy.filters.http.ratelimit
                                      path: [{key: reads_body}]
                                  custom_match:
                                    name: is_not_true
                                    typed_config:
                                      "@type": type.googleapis.com/envoy.extensions.matching.input_matchers.metadata.v3.Metadata
                                      value: {string_match: {exact: "true"}}
                                      invert: true
                              on_match:
                                action:
                                  name: skip
                                  typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
                      extension_config:
                        name: envoy.filters.http.json_to_metadata
                        typed_config:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.json_to_metadata.v3.JsonToMetadata
                          response_rules:
                            allow_content_types_regex: {regex: '(?i)application/([^;]*\+)?json\s*(;.*)?'}
                            rules:
                              - {selectors: [{key: "usage"}, {key: "total_tokens"}], on_present: {metadata_namespace: plangate.response, key: "response_json.usage.total_tokens"}}
                  - name: read_amounts_from_events
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                      xds_matcher:
                        matcher_list:
                          matchers:
                            - predicate:
                                single_predicate:
                                  input:
                                    name: reads_body
                                    typed_config:
                                      "@type": type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.DynamicMetadataInput
                                      filter: envoy.filters.http.ratelimit
                                      path: [{key: reads_body}]
                                  custom_match:
                                    name: is_not_true
                                    typed_config:
                                      "@type": type.googleapis.com/envoy.extensions.matching.input_matchers.metadata.v3.Metadata
                                      value: {string_match: {exact: "true"}}
                                      invert: true
                              on_match:
                                action:
                                  name: skip
                                  typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
                      extension_config:
                        name: envoy.filters.http.sse_to_metadata
                        typed_config:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.sse_to_metadata.v3.SseToMetadata
                          response_rules:
                            # The last event of some APIs repeats the whole answer beside its usage.
                            max_event_size: 10485760
                            content_parser:
                              name: envoy.content_parsers.json
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.content_parsers.json.v3.JsonContentParser
                                rules:
                                  - rule: {selectors: [{key: "usage"}, {key: "total_tokens"}], on_present: {metadata_namespace: plangate.response, key: "response_json.usage.total_tokens"}}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: api
      type: STATIC
      circuit_breakers:
        thresholds: [{max_connections: 20000, max_pending_requests: 20000, max_requests: 20000}]
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 22222}}}
    - name: plangate
      type: STATIC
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
              - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 33333}}}

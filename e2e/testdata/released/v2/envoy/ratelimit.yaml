# Written by `plangate envoy`. plangate logs when a changed policy needs it written again.
static_resources:
  listeners:
    - name: ratelimit_11111
      address: {socket_address: {address: "127.0.0.1", port_value: 11111}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ratelimit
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
                                regex: 'x[!-.^-\x60|-~]plangate[!-.^-\x60|-~][!-~]*|x[!-,.^-\x60|-~]api[!-.^-\x60|-~]key|x[!-.^-\x60|-~]api[!-,.^-\x60|-~]key|x[!-,.^-\x60|-~]forwarded[!-.^-\x60|-~]for|x[!-.^-\x60|-~]forwarded[!-,.^-\x60|-~]for'
                        - remove_on_match:
                            key_matcher:
                              safe_regex:
                                regex: 'x[!-,.^-\x60|-~]forwarded[!-.^-\x60|-~]host|x[!-.^-\x60|-~]forwarded[!-,.^-\x60|-~]host|x[!-,.^-\x60|-~]http[!-.^-\x60|-~]method|x[!-.^-\x60|-~]http[!-,.^-\x60|-~]method'
                        - remove_on_match:
                            key_matcher:
                              safe_regex:
                                regex: 'x[!-,.^-\x60|-~]http[!-.^-\x60|-~]method[!-.^-\x60|-~]override|x[!-.^-\x60|-~]http[!-,.^-\x60|-~]method[!-.^-\x60|-~]override|x[!-.^-\x60|-~]http[!-.^-\x60|-~]method[!-,.^-\x60|-~]override'
                        - remove_on_match:
                            key_matcher:
                              safe_regex:
                                regex: 'x[!-,.^-\x60|-~]method[!-.^-\x60|-~]override|x[!-.^-\x60|-~]method[!-,.^-\x60|-~]override|x[!-,.^-\x60|-~]mode'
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
                            - generic_key: {descriptor_key: plangate_supplies, descriptor_value: "path method host settles follows appends_peer header.x-api-key header.x-forwarded-host header.x-http-method header.x-http-method-override header.x-method-override header.x-mode response_header.x-rows trusts.1_hops"}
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
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  skip_if_error: true
                                  descriptor_key: "header.x-forwarded-host"
                                  text: "request.headers['x-forwarded-host']"
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  skip_if_error: true
                                  descriptor_key: "header.x-http-method"
                                  text: "request.headers['x-http-method']"
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  skip_if_error: true
                                  descriptor_key: "header.x-http-method-override"
                                  text: "request.headers['x-http-method-override']"
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  skip_if_error: true
                                  descriptor_key: "header.x-method-override"
                                  text: "request.headers['x-method-override']"
                            - extension:
                                name: envoy.rate_limit_descriptors.expr
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                                  skip_if_error: true
                                  descriptor_key: "header.x-mode"
                                  text: "request.headers['x-mode']"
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
                            - metadata:
                                descriptor_key: "response_header.x-rows"
                                metadata_key: {key: plangate.response, path: [{key: "response_header.x-rows"}]}
                                skip_if_absent: true
                  - name: plangate.strip_query_key
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      clear_route_cache: false
                      default_source_code:
                        inline_string: |
                          -- Removes the key from the query, and leaves every other byte as it is. Envoy's
                          -- own ways to remove a parameter would decode and sort the rest.
                          local key_name = "key"

                          ---@param request table Envoy's stream handle
                          function envoy_on_request(request)
                            local target = request:headers():get(":path") or ""
                            local path, query = target:match("^([^?]*)%?(.*)$")
                            if not query or not query:find(key_name, 1, true) then
                              return
                            end
                            local kept = {}
                            for parameter in (query .. "&"):gmatch("([^&]*)&") do
                              if parameter:match("^[^=]*") ~= key_name then
                                table.insert(kept, parameter)
                              end
                            end
                            if #kept > 0 then
                              path = path .. "?" .. table.concat(kept, "&")
                            end
                            request:headers():replace(":path", path)
                          end
                  - name: plangate.read_response_headers
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
                      response_rules:
                        - header: "x-rows"
                          on_header_present: {metadata_namespace: plangate.response, key: "response_header.x-rows", type: STRING}
                  - name: plangate.follow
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
                                        filter: envoy.filters.http.ratelimit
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
                          grpc_service: {envoy_grpc: {cluster_name: "plangate"}}
                          # A replica that dies must cut no response.
                          failure_mode_allow: true
                          message_timeout: 2s
                          # plangate asks for the bodies that it needs, request by request.
                          allow_mode_override: true
                          # Waiting for trailers keeps the call open until the response ends.
                          processing_mode: {request_header_mode: SEND, response_header_mode: SEND, response_trailer_mode: SEND}
                          metadata_options: {forwarding_namespaces: {untyped: [envoy.filters.http.ratelimit]}}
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
    - name: plangate
      type: STATIC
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
              - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 33333}}}

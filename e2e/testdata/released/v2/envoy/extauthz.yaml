# Written by `plangate envoy`. plangate logs when a changed policy needs it written again.
static_resources:
  listeners:
    - name: extauthz_11111
      address: {socket_address: {address: "127.0.0.1", port_value: 11111}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: extauthz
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
                      typed_per_filter_config:
                        plangate.decide:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                          check_settings:
                            context_extensions: {plangate_supplies: "path method host settles follows appends_peer header.x-api-key header.x-forwarded-host header.x-http-method header.x-http-method-override header.x-method-override header.x-mode response_header.x-rows trusts.1_hops"}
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
                            - metadata:
                                descriptor_key: "response_header.x-rows"
                                metadata_key: {key: plangate.response, path: [{key: "response_header.x-rows"}]}
                                skip_if_absent: true
                  - name: plangate.choose_body
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      clear_route_cache: false
                      default_source_code:
                        inline_string: |
                          -- Marks the requests that a rule which reads the body may match, so that Envoy
                          -- buffers only those. plangate makes the exact match. If this misses a request,
                          -- plangate refuses it, so no spelling gets past a limit.

                          ---@class Match
                          ---@field segments string[] "*" is any one segment, and a final "**" is any number
                          ---@field methods string[] empty for any method
                          ---@field hosts string[] empty for any host

                          ---@type Match[]
                          local matches = {
                            {segments = {"v1", "chat", "completions"}, methods = {}, hosts = {}},
                          }
                          local max_body = 8388608
                          local method_headers = {":method", "x-http-method-override", "x-http-method", "x-method-override"}
                          local host_headers = {":authority", "x-forwarded-host"}

                          ---@param text string
                          ---@return string
                          local function unescape(text)
                            return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
                          end

                          ---Returns the path decoded and in lower case, and whether all servers find the same segments in it.
                          ---@param target string
                          ---@return string, boolean
                          local function read_path(target)
                            local sent = target:match("^[^?]*")
                            if not sent:find("[^%w/_.~:@,=+-]") and not sent:find("//", 1, true) and not sent:find("/.", 1, true) then
                              return sent:lower(), true
                            end
                            -- These two letters are the only ones outside ASCII whose lower case is in it.
                            local path = unescape(unescape(sent)):gsub("\226\132\170", "k"):gsub("\196\176", "i")
                            return path:lower(), false
                          end

                          ---A server may drop an ending such as ".json", or run /login.php for /login.php/x.
                          ---@param segments string[]
                          ---@param path string
                          ---@return boolean
                          local function fits_plain_path(segments, path)
                            local next_segment = path:gmatch("[^/]+")
                            local segment = ""
                            for _, wanted in ipairs(segments) do
                              if wanted == "**" then
                                return true
                              end
                              segment = next_segment()
                              if not segment or wanted ~= "*" and segment ~= wanted and segment:sub(1, #wanted + 1) ~= wanted .. "." then
                                return false
                              end
                            end
                            return next_segment() == nil or segment:find(".", 1, true) ~= nil
                          end

                          ---However a server reads an odd path, it only drops parts of it. So the wanted
                          ---segments must all be there, in their order.
                          ---@param segments string[]
                          ---@param path string
                          ---@return boolean
                          local function fits_odd_path(segments, path)
                            local from = 1
                            for _, wanted in ipairs(segments) do
                              if wanted ~= "*" and wanted ~= "**" then
                                local _, last = path:find(wanted, from, true)
                                if not last then
                                  return false
                                end
                                from = last + 1
                              end
                            end
                            return true
                          end

                          ---Reports whether one of some headers contains one of some values, in any case.
                          ---@param headers table Envoy's header object
                          ---@param names string[]
                          ---@param values string[] empty for any value
                          ---@return boolean
                          local function mentions(headers, names, values)
                            for _, name in ipairs(names) do
                              local text = (headers:get(name) or ""):lower()
                              for _, value in ipairs(values) do
                                if text:find(value:lower(), 1, true) then
                                  return true
                                end
                              end
                            end
                            return #values == 0
                          end

                          ---@param request table Envoy's stream handle
                          function envoy_on_request(request)
                            local headers = request:headers()
                            -- plangate can refuse such a body by its length alone.
                            if (tonumber(headers:get("content-length") or "") or 0) > max_body then
                              return
                            end
                            local target = headers:get(":path") or ""
                            local path, is_plain = read_path(target)
                            local fits_path = is_plain and fits_plain_path or fits_odd_path
                            for _, match in ipairs(matches) do
                              if fits_path(match.segments, path)
                                and mentions(headers, method_headers, match.methods)
                                and mentions(headers, host_headers, match.hosts) then
                                request:streamInfo():dynamicMetadata():set("plangate.request", "body", true)
                                return
                              end
                            end
                          end
                  - name: plangate.decide_with_body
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
                          - {key: x-plangate-supplies, value: "body path method host settles follows appends_peer header.x-api-key header.x-forwarded-host header.x-http-method header.x-http-method-override header.x-method-override header.x-mode response_header.x-rows trusts.1_hops"}
                      filter_enabled_metadata: {filter: plangate.request, path: [{key: body}], value: {present_match: true}}
                      # Without allow_partial_message, Envoy raises its buffer for this request alone.
                      with_request_body: {max_request_bytes: 8388608, pack_as_bytes: true}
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
                      filter_enabled_metadata: {filter: plangate.request, path: [{key: body}], value: {present_match: true}, invert: true}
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
                                        filter: envoy.filters.http.ext_authz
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
                          metadata_options: {forwarding_namespaces: {untyped: [envoy.filters.http.ext_authz]}}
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

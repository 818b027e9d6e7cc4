# The shop's edge, as someone would keep it by hand.
static_resources:
  listeners:
  - name: public # Browsers come here.
    address:
      socket_address: {address: 127.0.0.1, port_value: 8080}
    filter_chains:
    - filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: public
          use_remote_address: true
          route_config: &routes
            virtual_hosts:
            - name: shop
              domains: ['*']
              typed_per_filter_config:
                cors:
                  "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                  allow_origin_string_match: [{exact: "https://app.example"}]
                  allow_methods: GET, POST
              routes:
              - match: {path: /motto}
                direct_response:
                  status: 200
                  body:
                    inline_string: |
                      Buy less,

                      # and buy well.

              # The old addresses still work.
              - match: {prefix: /}
                route: {cluster: shop}

          http_filters:
          # Preflights never reach the shop.
          - name: cors
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors
          - name: jwt
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
              providers:
                staff:
                  forward: true
                  local_jwks:
                    inline_string: '{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"}]}'
              rules:
              - match: {prefix: /staff}
                requires: {provider_name: staff}

          # For the access log.
          - name: tenant
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
              request_rules:
              - header: x-tenant
                on_header_present: {metadata_namespace: shop, key: tenant}
          - &router
            name: router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  # Partners come here, with Envoy's default trust.
  - address:
      socket_address: {address: 127.0.0.1, port_value: 8443}
    default_filter_chain:
      filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: partners
          route_config: *routes
          http_filters:
          - *router

  - name: database
    address:
      socket_address: {address: 127.0.0.1, port_value: 5432}
    filter_chains:
    - filters:
      - name: tcp
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
          stat_prefix: database
          cluster: shop

  clusters:
  - name: shop
    load_assignment:
      cluster_name: shop
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address: {address: 127.0.0.1, port_value: 8000}

# The end.

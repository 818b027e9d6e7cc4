# Values for the plangate chart: only the Gateway's Envoys may call plangate.
networkPolicy:
  grpcFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: envoy-gateway-system}
      podSelector:
        matchLabels: {gateway.envoyproxy.io/owning-gateway-name: "eg"}

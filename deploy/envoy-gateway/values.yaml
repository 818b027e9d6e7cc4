# Values for the plangate chart: only the Gateway's Envoys may call plangate.
networkPolicy:
  grpcFrom:
    # They run beside Envoy Gateway or, in its GatewayNamespace mode, beside the Gateway.
    - namespaceSelector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: In, values: [envoy-gateway-system, "default"]}
      podSelector:
        matchLabels:
          gateway.envoyproxy.io/owning-gateway-namespace: "default"
          gateway.envoyproxy.io/owning-gateway-name: "eg"

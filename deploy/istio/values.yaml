# Values for the plangate chart: only the gateway may call plangate.
networkPolicy:
  grpcFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: "istio-system"}
      podSelector:
        matchLabels: {"istio": "ingressgateway"}

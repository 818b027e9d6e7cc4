# Values for the plangate chart: only Contour's Envoys may call plangate.
networkPolicy:
  grpcFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: projectcontour}
      podSelector:
        matchLabels: {app: envoy}

# Makes plangate known to Contour.
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata:
  name: plangate
  namespace: "plangate"
spec:
  # Contour would otherwise expect TLS.
  protocol: h2c
  protocolVersion: v3
  services:
    - {name: "plangate", port: 8081}
  # The default of 1,024 calls would turn a burst into errors.
  circuitBreakerPolicy: {maxPendingRequests: 20000, maxRequests: 20000}

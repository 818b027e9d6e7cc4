# Sends every request of the gateway to plangate.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: plangate
  namespace: "istio-system"
spec:
  selector:
    matchLabels: {"istio": "ingressgateway"}
  action: CUSTOM
  provider: {name: plangate}
  rules:
    # No host or path is named, so that no spelling of one goes unasked.
    - {}

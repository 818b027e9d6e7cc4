# Sends every request of the Gateway to plangate. It needs Envoy Gateway 1.8 or later.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: plangate
  namespace: "default"
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: "eg"}
  # headersToExtAuth stays unset, so that plangate sees every header.
  extAuth:
    timeout: 2s
    statusOnError: 503
    failOpen: false
    grpc:
      backendRefs:
        - {name: "plangate", namespace: "plangate", port: 8081}
      backendSettings:
        # The default of 1,024 calls would turn a burst into errors. Add no
        # retry: a repeated call would charge twice.
        circuitBreaker: {maxPendingRequests: 20000, maxParallelRequests: 20000}
---
# Lets that policy name a Service in plangate's namespace.
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: plangate
  namespace: "plangate"
spec:
  from:
    - {group: gateway.envoyproxy.io, kind: SecurityPolicy, namespace: "default"}
  to:
    - {group: "", kind: Service, name: "plangate"}

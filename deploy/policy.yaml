# The policy for which the manifests in istio/ and envoy-gateway/ are written: it
# holds slots, and charges by status and by a header. For your own policy, run
# plangate envoy --for MESH.
anonymous: free
plans:
  free: {limits: 1000/min}
rules:
  - {name: failed-logins, match: {path: /login}, limits: 5/15min, charge: {status: 401}}
  - {name: usage, match: {path: /chat}, limits: 100000/day, charge: {response_header: x-usage}}
  - {name: exports, match: {path: /export}, concurrent: 2}

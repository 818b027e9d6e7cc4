# Copy authorization into each HTTPProxy to limit. Contour authorizes only hosts with TLS.
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: "api"
  namespace: "default"
spec:
  virtualhost:
    fqdn: api.example.com
    tls: {secretName: api-tls}
    authorization:
      extensionRef: {name: plangate, namespace: "plangate"}
      responseTimeout: 2s
      failOpen: false
  routes:
    - services:
        - {name: api, port: 8000}

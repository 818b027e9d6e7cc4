# Or copy authorization into each HTTPProxy to limit. This covers only TLS.
# A host has one authorization. If it has a login there, do not replace it.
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

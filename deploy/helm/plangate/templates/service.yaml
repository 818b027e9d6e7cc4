apiVersion: v1
kind: Service
metadata:
  {{- include "plangate.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "plangate.selector" . | nindent 4 }}
  # Istio takes a port's protocol from its name.
  ports:
    - {name: grpc, port: 8081, targetPort: grpc}
    - {name: http-admin, port: 8080, targetPort: http-admin}

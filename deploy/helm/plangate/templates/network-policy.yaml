{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "plangate.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "plangate.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8081, protocol: TCP}]
      from: {{ toJson .Values.networkPolicy.grpcFrom }}
    {{- /* A rule with an empty list would let everyone in. */}}
    {{- with .Values.networkPolicy.adminFrom }}
    - ports: [{port: 8080, protocol: TCP}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}

{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (include "plangate.metadata" . | fromYaml) (dict "labels" (.Values.serviceMonitor.labels | default dict)) | toYaml | nindent 2 }}
spec:
  # The job is plangate, whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "plangate.selector" . | nindent 6 }}
  endpoints:
    - {port: http-admin, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}

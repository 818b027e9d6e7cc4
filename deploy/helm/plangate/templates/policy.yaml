{{- if and (include "plangate.hasPolicy" .) (not (or .Values.policyConfigMap .Values.policySecret)) -}}
apiVersion: v1
kind: Secret
metadata:
  {{- $metadata := include "plangate.metadata" . | fromYaml }}
  {{- set $metadata "name" (printf "%s-policy" $metadata.name) | toYaml | nindent 2 }}
{{- /* Helm must compress this and the value into one Secret of 1 MiB. Text compresses better than base64. */}}
stringData:
  plangate.yaml: {{ required "policy is empty; pass --set-file policy=plangate.yaml" .Values.policy | quote }}
{{- end }}

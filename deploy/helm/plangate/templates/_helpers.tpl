{{- /* A Service's name must start with a letter and have no dot. A release's need not. */ -}}
{{- define "plangate.name" -}}
{{- $release := .Release.Name | replace "." "-" -}}
{{- if regexMatch "^[0-9]" $release -}}
plangate-{{ $release }}
{{- else -}}
{{- ternary $release (printf "%s-plangate" $release) (contains "plangate" $release) -}}
{{- end -}}
{{- end -}}

{{- define "plangate.selector" -}}
app.kubernetes.io/name: plangate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "plangate.metadata" -}}
name: {{ include "plangate.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "plangate.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- /* memory or sqlite, which one replica has to itself; else shared. */ -}}
{{- define "plangate.storeKind" -}}
{{- $scheme := .Values.store.url | trim | lower | splitList ":" | first | default "memory" -}}
{{- ternary $scheme "shared" (and (not .Values.store.urlSecret.name) (has $scheme (list "memory" "sqlite"))) -}}
{{- end -}}

{{- /* Empty where descriptor files stand alone. */ -}}
{{- define "plangate.hasPolicy" -}}
{{- if or .Values.policy .Values.policyConfigMap .Values.policySecret (not .Values.descriptorsConfigMap) }}yes{{ end -}}
{{- end -}}

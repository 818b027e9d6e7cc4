{{- $store := .Values.store -}}
{{- $hasPolicy := include "plangate.hasPolicy" . -}}
{{- $isSQLite := eq (include "plangate.storeKind" .) "sqlite" -}}
{{- $finishSeconds := ternary 15 600 $isSQLite -}}
{{- if not (kindIs "invalid" .Values.finishSeconds) -}}
{{- $finishSeconds = int .Values.finishSeconds -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plangate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $isSQLite }}
    # One process at a time has the file.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "plangate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "plangate.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      # The drain, then finishSeconds, then time to send the last settlements.
      terminationGracePeriodSeconds: {{ add 10 $finishSeconds 10 }}
      automountServiceAccountToken: false
      # Links would set PLANGATE_ variables, which are read as flags.
      enableServiceLinks: false
      securityContext:
        {{- $fixed := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- merge $fixed (.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "plangate.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: plangate
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            {{- if $hasPolicy }}
            - --policy=/etc/plangate/policy/plangate.yaml
            {{- end }}
            {{- if .Values.descriptorsConfigMap }}
            - --descriptors=/etc/plangate/descriptors/
            {{- end }}
            - --grpc=:8081
            - --admin=:8080
            # Time for every Envoy to learn that the pod is leaving.
            - --drain=10s
            - --finish={{ $finishSeconds }}s
            {{- if not $store.urlSecret.name }}
            - {{ printf "--store=%s" (trim $store.url | default "memory") | quote }}
            {{- end }}
            {{- if $store.passwordSecret.name }}
            - --store-password-file=/etc/plangate/store-password/{{ $store.passwordSecret.key }}
            {{- end }}
            {{- if $store.caSecret.name }}
            - --store-tls-ca=/etc/plangate/store-ca/{{ $store.caSecret.key }}
            {{- end }}
            {{- if .Values.grpcTLS.secret }}
            - --grpc-tls-cert=/etc/plangate/grpc-tls/tls.crt
            - --grpc-tls-key=/etc/plangate/grpc-tls/tls.key
            {{- end }}
            {{- if .Values.grpcTLS.verifyClients }}
            - --grpc-tls-client-ca=/etc/plangate/grpc-tls/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- range $variable, $secret := dict "PLANGATE_STORE" $store.urlSecret "PLANGATE_BOOKS" .Values.books.urlSecret "PLANGATE_ADMIN_TOKEN" .Values.adminTokenSecret }}
            {{- if $secret.name }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: {{ toJson $secret }}
            {{- end }}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 8081}
            - {name: http-admin, containerPort: 8080}
          # A large policy takes a while to load.
          startupProbe:
            httpGet: {path: /healthz, port: http-admin}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http-admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http-admin}
            periodSeconds: 2
            timeoutSeconds: 2
          {{- with .Values.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole volumes, as a file mounted by subPath is never updated.
          volumeMounts:
            {{- if $hasPolicy }}
            - {name: policy, mountPath: /etc/plangate/policy, readOnly: true}
            {{- end }}
            {{- if .Values.descriptorsConfigMap }}
            - {name: descriptors, mountPath: /etc/plangate/descriptors, readOnly: true}
            {{- end }}
            {{- if $store.passwordSecret.name }}
            - {name: store-password, mountPath: /etc/plangate/store-password, readOnly: true}
            {{- end }}
            {{- if $store.caSecret.name }}
            - {name: store-ca, mountPath: /etc/plangate/store-ca, readOnly: true}
            {{- end }}
            {{- if .Values.grpcTLS.secret }}
            - {name: grpc-tls, mountPath: /etc/plangate/grpc-tls, readOnly: true}
            {{- end }}
            {{- if $store.claim }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with .Values.descriptorsConfigMap }}
        - name: descriptors
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- if $hasPolicy }}
        - name: policy
          {{- if .Values.policyConfigMap }}
          configMap: {name: {{ quote .Values.policyConfigMap }}}
          {{- else }}
          secret: {secretName: {{ .Values.policySecret | default (printf "%s-policy" (include "plangate.name" .)) | quote }}}
          {{- end }}
        {{- end }}
        {{- range $volume, $secret := dict "store-password" $store.passwordSecret "store-ca" $store.caSecret }}
        {{- if $secret.name }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret.name }}
            items: [{key: {{ quote $secret.key }}, path: {{ quote $secret.key }}}]
        {{- end }}
        {{- end }}
        {{- with .Values.grpcTLS.secret }}
        - name: grpc-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $store.claim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}

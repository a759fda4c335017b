{{- $name := include "gputally.name" . }}
{{- $hasVolume := include "gputally.hasVolume" . }}
{{- $configMap := ternary $name .Values.existingConfigMap (ne .Values.config "") }}
{{- $scheme := include "gputally.scheme" . | upper -}}
# It has no rights, and the pods get no token: they read Prometheus, not the cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputally.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputally.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.server.replicas }}
  strategy:
    {{- if $hasVolume }}
    # The old pod has to let go of the volume first.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "gputally.serverSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "gputally.serverSelector" . | fromYaml) .Values.pods.labels | toJson }}
      {{- with .Values.pods.annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "gputally.podSpec" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.server.drainSeconds 5 }}
      containers:
        - name: server
          {{- include "gputally.container" . | nindent 10 }}
          args: {{- include "gputally.serverArgs" . | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ int .Values.server.port }}}
          resources: {{ toJson .Values.server.resources }}
          # Ten minutes, for a ledger that has to be migrated first.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 5
          # Whole folders: the kubelet does not update a file that is mounted with subPath.
          volumeMounts:
            {{- include "gputally.mounts" . | nindent 12 }}
            {{- if $hasVolume }}
            - {name: ledger, mountPath: /data}
            {{- end }}
            {{- if $configMap }}
            - {name: config, mountPath: /etc/gputally/config, readOnly: true}
            {{- end }}
            {{- if not .Values.auth.noAuth }}
            - {name: tokens, mountPath: /etc/gputally/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/gputally/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "gputally.volumes" . | nindent 8 }}
        {{- if $hasVolume }}
        - name: ledger
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
        {{- end }}
        {{- with $configMap }}
        - {name: config, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- if not .Values.auth.noAuth }}
        - name: tokens
          secret:
            secretName: {{ include "gputally.tokenSecret" . | quote }}
            items:
              - {key: tokens.csv, path: tokens.csv}
        {{- end }}
        {{- with .Values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputally.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "gputally.serverSelector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http, appProtocol: {{ lower $scheme }}}

{{- define "gputally.serverArgs" -}}
- serve
- {{ printf "--listen=%s:%d" .Values.server.host (int .Values.server.port) | quote }}
- --drain={{ int .Values.server.drainSeconds }}s
{{- if .Values.demo }}
- --demo
{{- else if include "gputally.hasVolume" . }}
- --ledger=/data/gpus.db
{{- end }}
{{- if .Values.prometheus.url }}
{{- include "gputally.sourceArgs" . }}
{{- include "gputally.flag" (list "--every" .Values.prometheus.every) }}
{{- include "gputally.flag" (list "--last" .Values.prometheus.last) }}
{{- end }}
{{- if or .Values.config .Values.existingConfigMap }}
- --config=/etc/gputally/config/gputally.yaml
{{- end }}
{{- range .Values.prices }}
{{- include "gputally.flag" (list "--price" (toString .)) }}
{{- end }}
{{- include "gputally.flag" (list "--timezone" .Values.timezone) }}
{{- include "gputally.flag" (list "--opencost" .Values.opencostUrl) }}
{{- if .Values.auth.noAuth }}
- --no-auth
{{- else }}
- --tokens=/etc/gputally/tokens/tokens.csv
{{- end }}
{{- range .Values.auth.trustedProxies }}
{{- include "gputally.flag" (list "--trusted-proxy" .) }}
{{- end }}
{{- if .Values.tls.existingSecret }}
- --tls-cert=/etc/gputally/tls/tls.crt
- --tls-key=/etc/gputally/tls/tls.key
{{- end }}
{{- range .Values.server.extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end }}

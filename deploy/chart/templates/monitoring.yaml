{{- $name := include "gputally.name" . }}
{{- $labels := include "gputally.labels" . | fromYaml }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict .labels $labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "gputally.selector" $ | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ include "gputally.scheme" $ }}
      interval: {{ .interval }}
      # In these series, namespace and pod are the holder's. The server's own would replace them.
      honorLabels: true
      {{- if not $.Values.auth.noAuth }}
      authorization:
        credentials: {name: {{ include "gputally.tokenSecret" $ | quote }}, key: metrics}
      {{- end }}
      {{- with .tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
{{- if $.Values.agent.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-agent
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict .labels $labels | toJson }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $.Values.agent.namespace }}]
  selector:
    matchLabels:
      app.kubernetes.io/name: gputally-agent
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $unknown := .without }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $.Values.prometheusRule.without) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.without: there is no alert %s. See files/alerts.yaml." (first .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict .labels $labels | toJson }}
spec:
  groups: {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}
{{- end }}
{{- with .Values.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{ merge dict .labels $labels | toJson }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  gputally.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}

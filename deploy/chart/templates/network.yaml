{{- $name := include "gputally.name" . }}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gputally.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "gputally.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- with concat .clients .scrapers }}
  ingress:
    - from: {{ toJson . }}
      ports:
        - {protocol: TCP, port: http}
  {{- end }}
  {{- with .egress }}
  egress:
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- if $.Values.agent.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gputally-agent
  namespace: {{ quote $.Values.agent.namespace }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gputally-agent
  {{- /* Only DRA makes it call anything. */}}
  policyTypes: [Ingress{{ if not $.Values.agent.dra }}, Egress{{ end }}]
  {{- with .scrapers }}
  ingress:
    - from: {{ toJson . }}
      ports:
        - {protocol: TCP, port: metrics}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gputally.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: http}}
{{- end }}
{{- end }}

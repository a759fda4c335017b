{{- with .Values.config }}
# The server reads it again when it changes, so a new price needs no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gputally.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gputally.labels" $ | nindent 4 }}
data:
  gputally.yaml: {{ toJson . }}
{{- end }}

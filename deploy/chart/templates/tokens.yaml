{{- if not (or .Values.auth.noAuth .Values.auth.existingSecret) }}
{{- $name := include "gputally.tokenSecret" . }}
{{- $before := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $grants := dict "admin" "read-all," "metrics" "read-all," "write" "write," }}
{{- range .Values.auth.teams }}
{{- $_ := set $grants (printf "team-%s" .) (printf "read-team,%s" .) }}
{{- end }}
{{- $table := "token,role,team\n" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputally.labels" . | nindent 4 }}
data:
  {{- range $key, $grant := $grants }}
  {{- $token := get $before $key | b64dec | default (randAlphaNum 40) }}
  {{- $table = printf "%s%s,%s\n" $table $token $grant }}
  {{ $key }}: {{ b64enc $token | quote }}
  {{- end }}
  tokens.csv: {{ b64enc $table | quote }}
{{- end }}

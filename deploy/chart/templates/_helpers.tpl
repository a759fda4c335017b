{{/* Short enough to leave room for the backfill's suffix and its pods' indexes. */}}
{{- define "gputally.name" -}}
{{- $name := ternary .Release.Name (printf "%s-gputally" .Release.Name) (contains "gputally" .Release.Name) }}
{{- if gt (len $name) 40 }}
{{- $name = printf "%s-%s" (trunc 33 $name | trimSuffix "-") (sha256sum $name | trunc 6) }}
{{- end }}
{{- $name }}
{{- end }}

{{- define "gputally.selector" -}}
app.kubernetes.io/name: gputally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gputally.serverSelector" -}}
{{ include "gputally.selector" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "gputally.labels" -}}
{{ include "gputally.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "gputally.image" -}}
{{- with .Values.image -}}
{{- $version := ternary (printf "@%s" .digest) (printf ":%s" (toString (default $.Chart.AppVersion .tag))) (ne .digest "") -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "gputally.pullSecrets" -}}
{{- with .Values.image.pullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a flag and a value. The kubelet would expand $(NAME) in it, and reads $$ as $. */}}
{{- define "gputally.flag" -}}
{{- with index . 1 }}
- {{ printf "%s=%s" (index $ 0) . | replace "$" "$$" | toJson }}
{{- end }}
{{- end }}

{{- define "gputally.tokenSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-tokens" (include "gputally.name" .)) }}
{{- end }}

{{- define "gputally.hasVolume" -}}
{{ if not (or .Values.demo .Values.postgresql.existingSecret) }}true{{ end }}
{{- end }}

{{- define "gputally.scheme" -}}
{{ if .Values.tls.existingSecret }}https{{ else }}http{{ end }}
{{- end }}

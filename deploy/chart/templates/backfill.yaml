{{- if .Values.backfill.enabled }}
{{- $spec := include "gputally.backfillSpec" . }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so other settings make another Job.
  name: {{ include "gputally.name" . }}-backfill-{{ sha256sum $spec | trunc 6 }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputally.labels" . | nindent 4 }}
spec:
  parallelism: {{ int .Values.backfill.parallelism }}
  {{- $spec | nindent 2 }}
{{- end }}

{{- define "gputally.backfillSpec" -}}
{{- $backfill := .Values.backfill -}}
{{- $labels := set (include "gputally.selector" . | fromYaml) "app.kubernetes.io/component" "backfill" -}}
completionMode: Indexed
completions: {{ int $backfill.shards }}
backoffLimit: {{ mul $backfill.shards 3 }}
podFailurePolicy:
  rules:
    # A shard that was evicted is run again for free: what it wrote is not counted twice.
    - action: Ignore
      onPodConditions:
        - {type: DisruptionTarget, status: "True"}
    # Wrong usage does not get better.
    - action: FailJob
      onExitCodes: {operator: In, values: [2]}
template:
  metadata:
    labels: {{ merge $labels .Values.pods.labels | toJson }}
    {{- with .Values.pods.annotations }}
    annotations: {{ toJson . }}
    {{- end }}
  spec:
    {{- include "gputally.podSpec" . | nindent 4 }}
    restartPolicy: Never
    containers:
      - name: collect
        {{- include "gputally.container" . | nindent 8 }}
        args: {{- include "gputally.backfillArgs" . | nindent 10 }}
        resources: {{ toJson $backfill.resources }}
        volumeMounts: {{- include "gputally.mounts" . | nindent 10 }}
    volumes: {{- include "gputally.volumes" . | nindent 6 }}
{{- end }}

{{- define "gputally.backfillArgs" -}}
- collect
- --shard=$(JOB_COMPLETION_INDEX)/{{ int .Values.backfill.shards }}
{{- include "gputally.flag" (list "--start" .Values.backfill.start) }}
{{- include "gputally.flag" (list "--end" .Values.backfill.end) }}
{{- include "gputally.flag" (list "--timezone" .Values.timezone) }}
{{- include "gputally.sourceArgs" . }}
{{- range .Values.backfill.extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end }}

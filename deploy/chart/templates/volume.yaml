{{- if and (include "gputally.hasVolume" .) (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "gputally.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputally.labels" . | nindent 4 }}
  annotations:
    # It holds history that Prometheus has forgotten.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size | quote }}}
{{- end }}

{{- /* deploy/agent.yaml gives the reason for each field, and a test holds the two equal. */}}
{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- if $agent.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $agent.namespace }}
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gputally-agent
  namespace: {{ quote $agent.namespace }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- /* A cluster needs one, and `gputally audit` knows it by this name. */}}
  name: gputally-agent
  namespace: {{ quote $agent.namespace }}
  labels:
    app.kubernetes.io/name: gputally-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gputally-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gputally-agent
      {{- if not .Values.serviceMonitor.enabled }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
      {{- end }}
    spec:
      serviceAccountName: gputally-agent
      {{- if $agent.dra }}
      automountServiceAccountToken: true
      {{- end }}
      enableServiceLinks: false
      hostPID: true
      {{- include "gputally.pullSecrets" . | nindent 6 }}
      {{- range $field := list "runtimeClassName" "affinity" "tolerations" "priorityClassName" }}
      {{- with get $agent $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          {{- include "gputally.image" . | nindent 10 }}
          command: [gputally-agent]
          args:
            - "--listen=[$(POD_IP)]:9477"
            {{- if $agent.dra }}
            - --dra
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- if $agent.mig }}
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
            {{- end }}
            {{- range $agent.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9477}
          securityContext:
            runAsUser: 0
            capabilities:
              drop: [ALL]
              {{- if $agent.mig }}
              add: [SYS_ADMIN]
              {{- end }}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          resources: {{ toJson $agent.resources }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: all-cards, mountPath: /var/run/nvidia-container-devices/all, readOnly: true}
      volumes:
        - name: pod-resources
          hostPath: {path: {{ printf "%s/pod-resources" $agent.kubeletRoot | clean | quote }}, type: Directory}
        - name: all-cards
          hostPath: {path: /dev/null}
{{- if $agent.dra }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gputally-agent-dra
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gputally-agent-dra
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gputally-agent-dra
subjects:
  - {kind: ServiceAccount, name: gputally-agent, namespace: {{ quote $agent.namespace }}}
{{- end }}
{{- end }}

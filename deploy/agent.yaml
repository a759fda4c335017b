# The node agent. Set the image to your own build of the Dockerfile; docs/agent.md has the rest.
# The chart has a copy in templates/agent.yaml, and a test holds the two equal.
apiVersion: v1
kind: Namespace
metadata:
  name: gputally-agent
  labels:
    # The baseline standard forbids hostPID and hostPath. Keep other pods out of this namespace.
    pod-security.kubernetes.io/enforce: privileged
---
# It has no rights, and the pod gets no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gputally-agent
  namespace: gputally-agent
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gputally-agent
  namespace: gputally-agent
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
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      serviceAccountName: gputally-agent
      enableServiceLinks: false
      # The driver names processes by the host's PIDs, and /proc/PID/cgroup names their pods.
      hostPID: true
      # NVIDIA's runtime adds the cards and the driver's library. Remove this where it is the
      # default runtime and has no such class.
      runtimeClassName: nvidia
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  # The GPU Operator's label for nodes with cards.
                  - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
                  # Leave a node while its MIG manager asks the driver's clients to.
                  - {key: nvidia.com/gpu.deploy.client, operator: NotIn, values: [paused-for-mig-change]}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: agent
          image: gputally:latest
          imagePullPolicy: IfNotPresent
          command: [gputally-agent]
          args: ["--listen=[$(POD_IP)]:9477"]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # It sees every card and is given none, so it takes none from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            # NVML only: no CUDA.
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            # On MIG nodes, to see the instances. It needs SYS_ADMIN below.
            # - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
          ports:
            - {name: metrics, containerPort: 9477}
          securityContext:
            # Root owns the kubelet's socket. Being its owner takes no capability.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              # On MIG nodes only.
              # add: [SYS_ADMIN]
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            # With room for NVIDIA's library.
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            # The same as NVIDIA_VISIBLE_DEVICES=all, for a runtime that is set to ignore that.
            - {name: all-cards, mountPath: /var/run/nvidia-container-devices/all, readOnly: true}
      volumes:
        # Says which pod was given which card, and can change nothing. The folder and not the
        # socket, which the kubelet makes anew when it restarts.
        - name: pod-resources
          hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}
        - name: all-cards
          hostPath: {path: /dev/null}

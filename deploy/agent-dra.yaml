# Only for `gputally-agent --dra`. The kubelet names a claimed device, and only its ResourceSlice
# says which card that is. Slices describe hardware: they name no pod and hold no secret.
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
  - {kind: ServiceAccount, name: gputally-agent, namespace: gputally-agent}

# {{{verdict}}}
# Kueue has no deadlines, so these objects only set the quota. To keep the plan's order, create each
# Job with the metadata at the end of this file, and run
#   gputally plan --cluster --apply{{{flags}}}
# The gate needs Kueue 0.19, or the AdmissionGatedBy feature of 0.17 or 0.18; otherwise it is ignored.
{{#flavors}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: {{{name}}}
{{#product}}
spec:
  nodeLabels:
    # Must be the label exactly: kubectl get nodes -L nvidia.com/gpu.product
    nvidia.com/gpu.product: {{{product}}}
{{/product}}
{{/flavors}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: {{{queue}}}
spec:
  namespaceSelector: {}
  # Under StrictFIFO, a job that does not fit yet would block all behind it.
  queueingStrategy: BestEffortFIFO
  resourceGroups:
    # Kueue admits no pod that requests a resource without a quota. Only GPUs are limited here.
    - coveredResources: [nvidia.com/gpu, cpu, memory, ephemeral-storage]
      flavors:
{{#flavors}}
        - name: {{{name}}}
          resources:
            - {name: nvidia.com/gpu, nominalQuota: {{{gpus}}} }
            - {name: cpu, nominalQuota: 1M}
            - {name: memory, nominalQuota: 1Pi}
            - {name: ephemeral-storage, nominalQuota: 1Pi}
{{/flavors}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: {{{queue}}}
  namespace: {{{namespace}}}
spec:
  clusterQueue: {{{queue}}}

{{#jobs}}
# {{{name}}}{{#start}} starts at {{{start}}}{{/start}}:
#   labels:
#     kueue.x-k8s.io/queue-name: {{{queue}}}
#   annotations:
#     kueue.x-k8s.io/admission-gated-by: gputally.io/plan
#     gputally.io/ready: "{{{ready}}}"
#     gputally.io/runtime: {{{runtime}}}
#     gputally.io/deadline: "{{{deadline}}}"{{#after}}
#     gputally.io/after: {{{after}}}{{/after}}
{{/jobs}}

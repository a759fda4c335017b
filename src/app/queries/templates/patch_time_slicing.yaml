apiVersion: v1
kind: ConfigMap
metadata:
  name: gputally-time-slicing
  namespace: gpu-operator
data:
{{#configs}}
  shared-{{sharers}}: |
    version: v1
    sharing:
      timeSlicing:
        renameByDefault: true
        failRequestsGreaterThanOne: true
        resources:
          - name: nvidia.com/gpu
            replicas: {{sharers}}
{{/configs}}

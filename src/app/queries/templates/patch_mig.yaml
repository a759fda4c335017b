apiVersion: v1
kind: ConfigMap
metadata:
  name: gputally-mig
  namespace: gpu-operator
data:
  config.yaml: |
    version: v1
    mig-configs:
      all-disabled:
        - devices: all
          mig-enabled: false
{{#configs}}
      all-{{profile}}-x{{count}}:
        - devices: all
          mig-enabled: true
          mig-devices:
            "{{profile}}": {{count}}
{{/configs}}

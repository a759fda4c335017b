apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{{name}}}
  namespace: {{{namespace}}}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: {{{kind}}}
    name: {{{name}}}
  minReplicaCount: 0
  maxReplicaCount: {{replicas}}
  cooldownPeriod: {{seconds}}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: keda-add-ons-http-external-scaler.keda:9090
        interceptorRoute: {{{name}}}

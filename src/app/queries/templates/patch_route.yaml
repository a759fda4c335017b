apiVersion: http.keda.sh/v1beta1
kind: InterceptorRoute
metadata:
  name: {{{name}}}
  namespace: {{{namespace}}}
spec:
  target:
    service: {{{name}}}
    port: {{port}}
  rules:
    - hosts:
        - "{{host}}"
        - "{{host}}.svc.cluster.local"
  scalingMetric:
    concurrency:
      # The cautious choice: a replica for each request in flight, up to the number that it had.
      # Raise it to what one replica serves at once.
      targetValue: 1

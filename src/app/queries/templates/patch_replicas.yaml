apiVersion: apps/v1
kind: {{{kind}}}
metadata:
  name: {{{name}}}
  namespace: {{{namespace}}}
spec:
  replicas: {{replicas}}

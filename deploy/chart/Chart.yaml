apiVersion: v2
name: gputally
description: Who holds each GPU in Kubernetes, what it costs and what it produced
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.26.0-0"

# Warns whoever creates a pod or workload that can see GPUs it was not given. It refuses nothing:
# to do that, replace Warn with Deny in the binding. Needs Kubernetes 1.30. See docs/audit.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gputally-gpu-access
spec:
  failurePolicy: Fail # With Warn, an error is only one more warning.
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/ephemeralcontainers]
      # A warning about a pod goes to its controller, where nobody reads it.
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs]
  matchConditions:
    # Under Deny, a finalizer must still come off.
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
  variables:
    - name: pod
      expression: >-
        dyn(object.kind == 'Pod' ? dyn(object)
            : object.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template
            : dyn(object).spec.template)
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: containers
      expression: >-
        variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([])
        + variables.pod.spec.?ephemeralContainers.orValue([])
    # Each container's entries for the variable. The last one wins.
    - name: settings
      expression: >-
        variables.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'NVIDIA_VISIBLE_DEVICES'))
    # The KAI scheduler shares a card by these annotations, and then sets the variable itself.
    - name: kai
      expression: "'gpu-fraction' in variables.annotations || 'gpu-memory' in variables.annotations"
    - name: asksForGpu
      expression: >-
        variables.kai || variables.containers.exists(c,
          size(c.?resources.?claims.orValue([])) > 0
          || c.?resources.?limits.orValue({}).exists(name,
               (name.contains('gpu') || name.startsWith('nvidia.com/mig'))
               && string(c.resources.limits[name]) != '0'))
  validations:
    - expression: >-
        variables.settings.all(entries, size(entries) == 0 || [entries[size(entries) - 1]].all(e,
          has(e.valueFrom) ? variables.kai
                           : e.?value.orValue('').matches('^(none|void|[,\\s])*$')))
      message: >-
        NVIDIA_VISIBLE_DEVICES gives a container GPUs that the scheduler did not. Remove it and
        request nvidia.com/gpu in resources.limits, or set it to void.
    - expression: "!variables.containers.exists(c, c.?securityContext.?privileged.orValue(false))"
      message: >-
        A privileged container has every GPU of its node. Remove securityContext.privileged and add
        only the capabilities that it needs.
    - expression: >-
        !variables.containers.exists(c, c.?volumeMounts.orValue([]).exists(m,
          m.mountPath.matches('^/*var/+run/+nvidia-container-devices(/|$)')
          || variables.pod.spec.?volumes.orValue([]).exists(v, v.name == m.name && has(v.hostPath)
               && (v.hostPath.path + '/' + m.?subPath.orValue('')).matches(
                    '^[/.]*(dev[/.]*$|dev/[/.]*nvidia|var/+run/+nvidia-container-devices/)'))))
        && !variables.annotations.exists(key,
          key.contains('cdi.k8s.io/') && variables.annotations[key].contains('nvidia.com/'))
      message: >-
        A mounted device or a CDI annotation gives a container GPUs that the scheduler did not.
        Remove it, and request nvidia.com/gpu in resources.limits.
    - expression: >-
        !variables.pod.spec.?runtimeClassName.orValue('').startsWith('nvidia')
        || variables.asksForGpu || variables.settings.all(entries, size(entries) > 0)
      message: >-
        With NVIDIA's runtimeClassName and no GPU request, a CUDA image gets every GPU of its node.
        Remove runtimeClassName, set the variable to void, or request nvidia.com/gpu.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gputally-gpu-access
spec:
  policyName: gputally-gpu-access
  validationActions: [Warn, Audit]
  matchResources:
    # By namespace, since anyone could copy the GPU Operator's labels onto a pod. Add yours here.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - gpu-operator
            - gpu-operator-resources
            - nvidia-gpu-operator
            - kube-system
            - gputally-agent

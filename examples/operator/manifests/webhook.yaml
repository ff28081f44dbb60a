# Set clientConfig.caBundle to the base64 of the certificate that signed the webhook's.
# print_webhook.py prints this file with only the configured resources in its condition.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: gpualloc-operator}
webhooks:
  - name: pods.gpualloc.example.com
    clientConfig:
      service: {name: gpualloc-operator, namespace: gpualloc, path: /admit}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # While no replica leads, the pods that match are refused. So match only those that ask for something.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, gpualloc]}
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
    objectSelector:
      matchExpressions:
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
    matchConditions:
      - name: asks-for-a-port-an-index-or-a-device
        expression: >-
          object.metadata.?labels[?'tensor-fusion.ai/host-port'].orValue('') == 'auto' ||
          object.metadata.?labels[?'tensor-fusion.ai/component'].orValue('') == 'worker' ||
          (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(container,
            container.?resources.?limits.orValue({}).exists(resource, resource.contains('/')))

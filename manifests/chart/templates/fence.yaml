{{- if .Values.fence.enabled }}
{{- $namespace := .Values.fence.namespace | quote }}
{{- $labels := include "outlive.labels" "fence" }}
# The fencer has a namespace of its own, because whoever can make a Pod there can read the power credentials.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
---
# This policy confines the fencer's permissions to patch and to delete Pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-fence
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE, DELETE]}
  matchConditions:
    - name: is-the-fencer
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Values.fence.namespace }}:outlive-fence'
  variables:
    - {name: deletes, expression: "request.operation == 'DELETE'"}
    - {name: old, expression: dyn(oldObject)}
    - {name: new, expression: dyn(object)}
    - {name: oldTolerations, expression: "has(variables.old.spec.tolerations) ? variables.old.spec.tolerations : []"}
    - {name: newTolerations, expression: "has(variables.new.spec.tolerations) ? variables.new.spec.tolerations : []"}
    - {name: oldAnnotations, expression: "has(variables.old.metadata.annotations) ? variables.old.metadata.annotations : {}"}
    - {name: newAnnotations, expression: "has(variables.new.metadata.annotations) ? variables.new.metadata.annotations : {}"}
    - {name: oldMark, expression: "'outlive.dev/kept' in variables.oldAnnotations ? variables.oldAnnotations['outlive.dev/kept'] : ''"}
    - {name: newMark, expression: "'outlive.dev/kept' in variables.newAnnotations ? variables.newAnnotations['outlive.dev/kept'] : ''"}
  validations:
    - message: the fencer may delete only a Pod that a taint has evicted
      reason: Forbidden
      expression: >-
        !variables.deletes || (has(oldObject.metadata.deletionTimestamp) && has(oldObject.status.conditions) &&
        oldObject.status.conditions.exists(c, c.type == 'DisruptionTarget' && c.status == 'True' &&
        has(c.reason) && c.reason == 'DeletionByTaintManager'))
    - message: the fencer may not say why a Pod was disrupted
      reason: Forbidden
      expression: >-
        variables.deletes || !has(object.status.conditions) || object.status.conditions.all(c,
        c.type != 'DisruptionTarget' || (has(oldObject.status.conditions) && c in oldObject.status.conditions))
    - message: the fencer may change only a Pod's tolerations and its annotation outlive.dev/kept
      reason: Forbidden
      expression: >-
        variables.deletes || [[variables.old, variables.new], [variables.new, variables.old]].all(pair,
        pair[0].spec.all(k, k == 'tolerations' || (k in pair[1].spec && pair[0].spec[k] == pair[1].spec[k])) &&
        pair[0].metadata.all(k, k in ['annotations', 'generation', 'managedFields'] ||
        (k in pair[1].metadata && pair[0].metadata[k] == pair[1].metadata[k])))
    - message: the fencer may change no annotation but outlive.dev/kept
      reason: Forbidden
      expression: >-
        variables.deletes ||
        [[variables.oldAnnotations, variables.newAnnotations], [variables.newAnnotations, variables.oldAnnotations]].all(pair,
        pair[0].all(k, k == 'outlive.dev/kept' || (k in pair[1] && pair[0][k] == pair[1][k])))
    - message: outlive.dev/kept must hold the seconds that the Pod had for the taint unreachable
      reason: Forbidden
      expression: >-
        variables.deletes || variables.newMark == '' || variables.newMark == variables.oldMark ||
        variables.oldTolerations.exists(o,
        (!has(o.key) || o.key == 'node.kubernetes.io/unreachable') && has(o.tolerationSeconds) &&
        variables.newMark == '{"version":1,"seconds":' + string(o.tolerationSeconds) + '}')
    - message: the fencer may only add its own toleration, and lengthen or restore the one for the taint unreachable
      reason: Forbidden
      expression: >-
        variables.deletes || (size(variables.newTolerations) <= size(variables.oldTolerations) + 1 &&
        variables.newTolerations.all(t, t in variables.oldTolerations ||
        (has(t.key) && t.key == 'node.kubernetes.io/out-of-service' && has(t.value) && t.value == 'outlive-keeps-pods' &&
        !has(t.tolerationSeconds)) ||
        ((!has(t.key) || t.key == 'node.kubernetes.io/unreachable') && variables.oldTolerations.exists(o,
        ['key', 'operator', 'value', 'effect'].all(k, k in t ? (k in o && o[k] == t[k]) : !(k in o)) &&
        (!has(t.tolerationSeconds) || (has(o.tolerationSeconds) && o.tolerationSeconds < t.tolerationSeconds) ||
        variables.oldMark == '{"version":1,"seconds":' + string(t.tolerationSeconds) + '}')))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-fence
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: outlive-fence
  validationActions: [Deny]
---
# The fencer may read no Secret, because its own is mounted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-fence
  labels:
    {{- $labels | nindent 4 }}
rules:
  # The fencer watches the nodes' heartbeats, and releases nodes.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  # The fencer reads which workloads a dead node has.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, persistentvolumes, replicationcontrollers], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
  - {apiGroups: [longhorn.io], resources: [replicas], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csidrivers, storageclasses, volumeattachments], verbs: [list]}
  # The fencer finds every API server through this EndpointSlice.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # The fencer keeps a Pod on a released node, and finishes the other evictions. The policy above allows nothing else.
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-fence
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-fence}
subjects:
  - {kind: ServiceAccount, name: outlive-fence, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [outlive-fence-state, outlive-fence-replicas, outlive-fence-last-good]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-fence}
subjects:
  - {kind: ServiceAccount, name: outlive-fence, namespace: {{ $namespace }}}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: outlive-fence
  labels:
    {{- $labels | nindent 4 }}
value: 1000000
description: Lets outlive's fencer find room on the nodes that are left when one dies.
{{- end }}
{{- with .Values.fence.config }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.fence.replicas }}
  # A cluster of two nodes has no node for a third replica.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      {{- include "outlive.podMetadata" (list . "fence") | nindent 6 }}
    spec:
      serviceAccountName: outlive-fence
      priorityClassName: {{ .Values.priorityClassName | default "outlive-fence" | quote }}
      {{- include "outlive.podSettingsWithoutPriority" . | nindent 6 }}
        # The only node that is left may be one that waits for the fencer to remove this taint. The taint
        # unreachable still keeps a replica off a dead node.
        - {key: node.kubernetes.io/out-of-service, operator: Exists, effect: NoExecute}
      # The Pod uses the node's resolver, because cluster DNS may be on the dead node.
      dnsPolicy: Default
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- $labels | nindent 18 }}
      containers:
        - name: fence
          command: [/outlive]
          args:
            - fence
            - run
            - --config=/etc/outlive/config/config.yaml
            - --use-last-good
            - --credentials-dir=/etc/outlive/credentials
            - --fence-namespace={{ .Values.fence.namespace }}
            - --node-name=$(NODE_NAME)
            - --probe-listen=[::]:8080
            - --log-format={{ .Values.logFormat }}
          {{- $image := merge (deepCopy (.Values.fence.image | default dict)) .Values.image }}
          {{- include "outlive.containerSettings" (dict "Values" (dict "image" $image) "Chart" .Chart "Release" .Release) | nindent 10 }}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # The allocator gives freed memory back at once. With 500 nodes that saves 5 MiB.
            - {name: MIMALLOC_PURGE_DELAY, value: "0"}
          ports:
            - {name: metrics, containerPort: 8080}
          {{- include "outlive.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.fence.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/outlive/config, readOnly: true}
            - {name: credentials, mountPath: /etc/outlive/credentials, readOnly: true}
      volumes:
        - {name: config, configMap: {name: outlive-fence, optional: true}}
        - {name: credentials, secret: {secretName: {{ .Values.fence.existingSecret | default "outlive-fence" | quote }}, optional: true}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
{{- end }}

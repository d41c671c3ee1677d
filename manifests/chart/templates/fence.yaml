{{- if (.Values.fence).enabled }}
{{- $namespace := .Values.fence.namespace | quote }}
{{- $labels := include "outlive.labels" "fence" }}
# It has a namespace of its own, because whoever can make a Pod there can read the power credentials.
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
# It can delete nothing, and read no Secret: its own is mounted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-fence
  labels:
    {{- $labels | nindent 4 }}
rules:
  # To hear the nodes, and to release them.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  # To see what a silent node holds.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes, replicationcontrollers], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [csidrivers, storageclasses, volumeattachments], verbs: [list]}
  # To find every API server.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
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
  # A cluster of two nodes has no room for a third replica.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
    spec:
      serviceAccountName: outlive-fence
      priorityClassName: {{ .Values.priorityClassName | default "outlive-fence" | quote }}
      {{- include "outlive.podSettingsWithoutPriority" . | nindent 6 }}
      # The node's resolver, because cluster DNS may be on the dead node.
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
        - {name: credentials, secret: {secretName: outlive-fence, optional: true}}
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

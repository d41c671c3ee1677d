{{- if include "outlive.watchdogReason" . }}
{{- $name := printf "%s-watchdog" .Values.fence.namespace }}
{{- $namespace := $name | quote }}
{{- $labels := include "outlive.labels" "watchdog" }}
# The agents are privileged, so they stay out of the namespace that holds the power credentials.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
---
# The agents share a ServiceAccount. This policy confines each agent to the node that its Pod's token names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-watchdog-scope
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases]}
      - {operations: [UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts]}
      - {operations: [UPDATE, DELETE], apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [roles, rolebindings]}
  matchConditions:
    - name: by-an-agent
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username == 'system:serviceaccount:{{ $name }}:outlive-watchdog'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - name: isLease
      expression: request.resource.resource == 'leases'
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(each, each != null)"
    - name: finalizers
      expression: >-
        variables.versions.map(each, each.metadata.?finalizers.orValue([]).filter(name,
        name != variables.node + '.watchdog.outlive.dev/armed'))
  validations:
    - expression: variables.node != '' && (!variables.isLease || variables.versions[0].metadata.name == variables.node)
      reason: Forbidden
      message: an agent writes only the Lease of the node that its Pod runs on
    - expression: >-
        request.operation == 'DELETE' ||
        ['outlive.dev/watchdog-order', 'outlive.dev/watchdog-revoked'].all(key,
        object.metadata.?annotations[?key].orValue('') ==
        (oldObject == null ? '' : oldObject.metadata.?annotations[?key].orValue('')))
      reason: Forbidden
      message: only the fencer orders and revokes
    - expression: variables.isLease || request.operation != 'DELETE' || has(oldObject.metadata.deletionTimestamp)
      reason: Forbidden
      message: an agent deletes only what is being deleted already
    - expression: >-
        variables.isLease || request.operation == 'DELETE' ||
        (variables.finalizers[0] == variables.finalizers[1] &&
        variables.versions.all(one, variables.versions.all(other,
        one.all(key, key == 'metadata' || (key in other && one[key] == other[key])) &&
        one.metadata.all(key, key in ['finalizers', 'managedFields'] ||
        (key in other.metadata && one.metadata[key] == other.metadata[key])))))
      reason: Forbidden
      message: an agent changes only its own finalizer
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-watchdog-scope
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: outlive-watchdog-scope
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-watchdog
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-watchdog
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch, delete]}
  # With finalizers, the agent keeps its ServiceAccount and its permissions until it has disarmed.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [outlive-watchdog], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts/finalizers], resourceNames: [outlive-watchdog], verbs: [update]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [outlive-watchdog]
    verbs: [get, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles/finalizers, rolebindings/finalizers]
    resourceNames: [outlive-watchdog]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-watchdog
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-watchdog}
subjects:
  - {kind: ServiceAccount, name: outlive-watchdog, namespace: {{ $namespace }}}
---
# The agent finds every API server through this EndpointSlice.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-watchdog
  namespace: default
  labels:
    {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-watchdog
  namespace: default
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-watchdog}
subjects:
  - {kind: ServiceAccount, name: outlive-watchdog, namespace: {{ $namespace }}}
---
# The fencer patches a Lease to set the agent's desired state, and to declare a boot dead.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-fence
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}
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
  - {kind: ServiceAccount, name: outlive-fence, namespace: {{ .Values.fence.namespace | quote }}}
{{- /*
Each device has a DaemonSet. A node has one value of groupLabel at most, and each value has one device, so no two
DaemonSets select the same node. Each has a component of its own, so that no two select the same Pod.
*/}}
{{- $watchdog := .Values.fence.watchdog }}
{{- $valuesByDevice := dict }}
{{- $allValues := list }}
{{- range $value, $number := $watchdog.devices }}
{{- $device := $number | int | toString }}
{{- $_ := set $valuesByDevice $device (append (get $valuesByDevice $device | default list) $value) }}
{{- $allValues = append $allValues $value }}
{{- end }}
{{- $groups := list (dict "component" "watchdog" "device" $watchdog.device "operator" "NotIn" "values" $allValues) }}
{{- range $device, $values := $valuesByDevice }}
{{- $groups = append $groups (dict "component" (printf "watchdog-%s" $device) "device" $device "operator" "In" "values" $values) }}
{{- end }}
{{- range $group := $groups }}
---
# The DaemonSet comes last, so that an uninstall has reached the agents' ServiceAccount before it stops them.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outlive-{{ $group.component }}
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  # An agent that crashes or cannot start stops a rollout at its first node. The old agent there has disarmed by then.
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "outlive.labels" $group.component | nindent 6 }}
  template:
    metadata:
      {{- include "outlive.podMetadata" (list $ $group.component) | nindent 6 }}
    spec:
      nodeSelector: {outlive.dev/watchdog: "true"}
      {{- with $group.values }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: {{ $watchdog.groupLabel | default "kubernetes.io/hostname" | quote }}, operator: {{ $group.operator }}, values: {{ sortAlpha . | toJson }}}
      {{- end }}
      serviceAccountName: outlive-watchdog
      # An armed agent that is killed resets its node. So it is evicted last, and has no probe.
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      # This is longer than the agent feeds the watchdog without an API server.
      terminationGracePeriodSeconds: 45
      # A fault of the Pod network must reset nothing.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: watchdog
          image: {{ include "outlive.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/outlive-watchdog]
          args:
            - --device={{ $group.device }}
            - --node-name=$(NODE_NAME)
            - --fence-namespace={{ $.Values.fence.namespace }}
            - --log-format={{ $.Values.logFormat }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          terminationMessagePolicy: FallbackToLogsOnError
          # Only a privileged container can open a device of its host.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          resources:
            {{- toYaml $.Values.fence.watchdog.resources | nindent 12 }}
{{- end }}
{{- else if include "outlive.ownsTheWatchdogNamespace" . }}
{{- with include "outlive.armedNodes" . }}
{{- fail (printf "this upgrade would remove the watchdog's agent, but these nodes are armed: %s. Run `outlive fence pause --for 1h`, check that it exits with 0, and upgrade again. If such a node is gone for ever, see Uninstall in docs/watchdog.md" .) }}
{{- end }}
{{- end }}

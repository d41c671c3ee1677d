# Rendered from manifests/chart by manifests/render. Edit the chart, not this file.
---
# Source: outlive/templates/watchdog.yaml
# The agents are privileged, so they stay out of the namespace that holds the power credentials.
apiVersion: v1
kind: Namespace
metadata:
  name: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
    pod-security.kubernetes.io/enforce: privileged
---
# Source: outlive/templates/watchdog.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-watchdog
  namespace: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
---
# Source: outlive/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-watchdog
  namespace: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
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
# Source: outlive/templates/watchdog.yaml
# The agent finds every API server through this EndpointSlice.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-watchdog
  namespace: default
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
# Source: outlive/templates/watchdog.yaml
# The fencer patches a Lease to set the agent's desired state, and to declare a boot dead.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-fence
  namespace: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}
---
# Source: outlive/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-watchdog
  namespace: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-watchdog}
subjects:
  - {kind: ServiceAccount, name: outlive-watchdog, namespace: "outlive-fence-watchdog"}
---
# Source: outlive/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-watchdog
  namespace: default
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-watchdog}
subjects:
  - {kind: ServiceAccount, name: outlive-watchdog, namespace: "outlive-fence-watchdog"}
---
# Source: outlive/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-fence
  namespace: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-fence}
subjects:
  - {kind: ServiceAccount, name: outlive-fence, namespace: "outlive-fence"}
---
# Source: outlive/templates/watchdog.yaml
# The DaemonSet comes last, so that an uninstall has reached the agents' ServiceAccount before it stops them.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outlive-watchdog
  namespace: "outlive-fence-watchdog"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
spec:
  # An agent that crashes or cannot start stops a rollout at its first node. The old agent there has disarmed by then.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: outlive
      app.kubernetes.io/component: watchdog
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outlive
        app.kubernetes.io/component: watchdog
    spec:
      nodeSelector: {outlive.dev/watchdog: "true"}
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
      containers:
        - name: watchdog
          image: "outlive:0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/outlive-watchdog]
          args:
            - --device=0
            - --node-name=$(NODE_NAME)
            - --fence-namespace=outlive-fence
            - --log-format=text
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          terminationMessagePolicy: FallbackToLogsOnError
          # Only a privileged container can open a device of its host.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          resources:
            requests:
              cpu: 10m
              memory: 16Mi
---
# Source: outlive/templates/watchdog.yaml
# The agents share a ServiceAccount. This policy confines each agent to the node that its Pod's token names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-watchdog-scope
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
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
        request.userInfo.username == 'system:serviceaccount:outlive-fence-watchdog:outlive-watchdog'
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
# Source: outlive/templates/watchdog.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-watchdog-scope
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: watchdog
spec:
  policyName: outlive-watchdog-scope
  validationActions: [Deny]

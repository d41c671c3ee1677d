# Rendered from manifests/chart by manifests/render. Edit the chart, not this file.
---
# Source: outlive/templates/rewriter.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-rewriter
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
---
# Source: outlive/templates/rewriter.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-rewriter
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The rewriter removes a second copy only where the webhook would have rewritten that Pod.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [outlive]
    verbs: [get]
---
# Source: outlive/templates/rewriter.yaml
# The webhook asks whether a Pod's creator may update the Deployment, so that it can mark the Pod for that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-rewrite-marks
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
rules:
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: outlive/templates/rewriter.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-rewriter
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-rewriter}
subjects:
  - {kind: ServiceAccount, name: outlive-rewriter, namespace: "outlive-system"}
---
# Source: outlive/templates/rewriter.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-rewrite-marks
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-rewrite-marks}
subjects:
  - {kind: ServiceAccount, name: outlive, namespace: "outlive-system"}
---
# Source: outlive/templates/rewriter.yaml
# The rewriter reads the policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-rewriter
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
# Source: outlive/templates/rewriter.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-rewriter
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-rewriter}
subjects:
  - {kind: ServiceAccount, name: outlive-rewriter, namespace: "outlive-system"}
---
# Source: outlive/templates/rewriter.yaml
# The webhook marks Pods only while a Deployment of this name exists.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive-rewriter
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: outlive
      app.kubernetes.io/component: rewriter
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outlive
        app.kubernetes.io/component: rewriter
    spec:
      serviceAccountName: outlive-rewriter
      priorityClassName: "outlive"
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      containers:
        - name: rewriter
          command: [/outlive]
          args:
            - rewriter
            - --probe-listen=[::]:8080
            - --log-format=text
          image: "outlive:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: OUTLIVE_NAMESPACE, value: "outlive-system"}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 3
            failureThreshold: 6
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 16Mi
---
# Source: outlive/templates/rewriter.yaml
# The rewriter acts for whoever created a marked Pod, so that user must hold the permissions that it uses.
# The API server checks this itself: it holds when the mark is written by hand and the webhook is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-rewrite-rights
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: outlive.dev/rewrite, operator: Exists}
    resourceRules:
      # A status update can change labels and annotations too.
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status, pods/resize]}
  matchConditions:
    - name: gated
      expression: >-
        [object, oldObject].exists(pod, pod != null && has(pod.spec.schedulingGates) &&
        pod.spec.schedulingGates.exists(gate, gate.name == 'outlive.dev/rewrite'))
    - name: changes-the-deployment
      expression: >-
        oldObject == null || (!has(object.metadata.deletionTimestamp) && (
        object.spec != oldObject.spec ||
        object.metadata.?labels != oldObject.metadata.?labels ||
        object.metadata.?annotations != oldObject.metadata.?annotations ||
        object.metadata.?finalizers != oldObject.metadata.?finalizers ||
        object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences))
  variables:
    - name: requester
      expression: object.metadata.?annotations[?'outlive.dev/requested-by'].orValue('')
  validations:
    - expression: >-
        authorizer.group('apps').resource('deployments').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: >-
        bare-pod: this Pod would become a Deployment, and you may not create Deployments here.
        Ask for that right, or for an exemption
    - expression: >-
        (oldObject == null && object.metadata.labels['outlive.dev/rewrite'] in ['create', 'keep']) ||
        authorizer.group('apps').resource('deployments').namespace(request.namespace)
        .name(object.metadata.name).check('update').allowed()
      reason: Forbidden
      message: >-
        bare-pod: this Pod would change the Deployment of its name, and you may not update that Deployment.
        Ask for that right, or rename the Pod
    - expression: >-
        variables.requester == request.userInfo.username ||
        (oldObject != null && oldObject.metadata.?labels[?'outlive.dev/rewrite'].hasValue() &&
        variables.requester == oldObject.metadata.?annotations[?'outlive.dev/requested-by'].orValue(''))
      reason: Forbidden
      message: "bare-pod: the annotation outlive.dev/requested-by of a marked Pod must hold your own user name"
    - expression: >-
        has(object.spec.schedulingGates) &&
        object.spec.schedulingGates.exists(gate, gate.name == 'outlive.dev/rewrite')
      reason: Forbidden
      message: "bare-pod: without its gate this Pod would start bare. Delete it instead"
    - expression: oldObject == null || object.metadata.?labels[?'outlive.dev/rewrite'].orValue('') != 'keep'
      reason: Forbidden
      message: >-
        bare-pod: this Pod waits for the rewriter, and was not admitted to change its Deployment.
        Try again once it is gone, or delete it first
---
# Source: outlive/templates/rewriter.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-rewriter-scope
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-rewriter
      expression: has(request.userInfo.username) && request.userInfo.username == 'system:serviceaccount:outlive-system:outlive-rewriter'
  validations:
    - expression: >-
        namespaceObject.metadata.?labels[?'outlive.dev/mode'].orValue('') == 'enforce' &&
        !(request.namespace in ["kube-system","outlive-system","outlive-fence","outlive-fence-watchdog"])
      reason: Forbidden
      message: the rewriter writes only in namespaces that outlive enforces
    # A second copy has no mark. It is a Pod with no controller that is meant to keep running.
    - expression: >-
        request.operation == 'DELETE' ?
        (oldObject.metadata.?labels[?'outlive.dev/rewrite'].hasValue() || (
        oldObject.spec.restartPolicy == 'Always' &&
        !oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)))) :
        [object, oldObject].all(each, each == null || each.metadata.?annotations[?'outlive.dev/rewritten'].hasValue())
      reason: Forbidden
      message: the rewriter touches only marked Pods, bare Pods that keep running and its own Deployments
---
# Source: outlive/templates/rewriter.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-rewrite-rights
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
spec:
  policyName: outlive-rewrite-rights
  validationActions: [Deny]
---
# Source: outlive/templates/rewriter.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-rewriter-scope
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: rewriter
spec:
  policyName: outlive-rewriter-scope
  validationActions: [Deny]

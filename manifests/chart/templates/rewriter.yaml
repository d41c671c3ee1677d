{{- if .Values.rewriter.enabled }}
{{- $account := printf "system:serviceaccount:%s:outlive-rewriter" .Release.Namespace }}
# The rewriter acts for whoever created a marked Pod, so that user must hold the permissions that it uses.
# The API server checks this itself: it holds when the mark is written by hand and the webhook is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-rewrite-rights
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-rewriter-scope
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-rewriter
      expression: has(request.userInfo.username) && request.userInfo.username == {{ $account | squote }}
  validations:
    - expression: >-
        {{ include "outlive.atEnforce" . }} &&
        !(request.namespace in {{ include "outlive.leftOut" . }})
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
{{- range list "outlive-rewrite-rights" "outlive-rewriter-scope" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-rewriter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-rewriter
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-rewriter
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-rewriter}
subjects:
  - {kind: ServiceAccount, name: outlive-rewriter, namespace: {{ .Release.Namespace | quote }}}
---
# The rewriter reads the policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-rewriter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-rewriter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-rewriter}
subjects:
  - {kind: ServiceAccount, name: outlive-rewriter, namespace: {{ .Release.Namespace | quote }}}
---
# The webhook asks whether a Pod's creator may update the Deployment, so that it can mark the Pod for that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-rewrite-marks
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
rules:
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-rewrite-marks
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-rewrite-marks}
subjects:
  - {kind: ServiceAccount, name: outlive, namespace: {{ .Release.Namespace | quote }}}
---
# The webhook marks Pods only while a Deployment of this name exists.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive-rewriter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "rewriter" | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "outlive.labels" "rewriter" | nindent 6 }}
  template:
    metadata:
      {{- include "outlive.podMetadata" (list . "rewriter") | nindent 6 }}
    spec:
      serviceAccountName: outlive-rewriter
      {{- include "outlive.podSettings" . | nindent 6 }}
      containers:
        - name: rewriter
          command: [/outlive]
          args:
            - rewriter
            - --probe-listen=[::]:8080
            - --log-format={{ .Values.logFormat }}
          {{- include "outlive.containerSettings" . | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 8080}
          {{- include "outlive.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.rewriter.resources | nindent 12 }}
{{- end }}

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "outlive.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: pods.outlive.dev
    {{- include "outlive.call" (list . "/mutate" "Ignore") | nindent 4 }}
    {{- include "outlive.optedIn" . | nindent 4 }}
    reinvocationPolicy: Never
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    {{- /* No matchConditions: any one makes the API server convert every Pod for CEL, which costs more than the rare call that it saves. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "outlive.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: pods.outlive.dev
    {{- include "outlive.call" (list . "/validate" "Ignore") | nindent 4 }}
    {{- include "outlive.optedIn" . | nindent 4 }}
    {{- include "outlive.ownerlessPods" . | nindent 4 }}
  {{- if and .Values.failClosed (not .Values.audit) }}
      - name: not-long-running
        expression: >-
          !({{ include "outlive.longRunning" . | indent 10 | trim }})
  {{- /*
  The Pods that the entry above now leaves out, split by mode because audit and warn must never deny.
  The three entries do not overlap, so a Pod still costs one validating call.
  */}}
  {{- range list (list "bare-pods" "In" "Fail") (list "unenforced-bare-pods" "NotIn" "Ignore") }}
  - name: {{ first . }}.outlive.dev
    {{- include "outlive.call" (list $ "/validate" (last .)) | nindent 4 }}
    {{- include "outlive.optedIn" $ | nindent 4 }}
        - {key: outlive.dev/mode, operator: {{ index . 1 }}, values: [enforce]}
    {{- include "outlive.ownerlessPods" $ | nindent 4 }}
      - name: long-running
        expression: >-
          {{- include "outlive.longRunning" $ | nindent 10 }}
  {{- end }}
  {{- end }}
  - name: workloads.outlive.dev
    {{- include "outlive.call" (list . "/validate" "Ignore") | nindent 4 }}
    {{- include "outlive.optedIn" . | nindent 4 }}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        scope: Namespaced
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [replicationcontrollers]
        scope: Namespaced
      - operations: [CREATE, UPDATE]
        apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        scope: Namespaced
      - operations: [CREATE, UPDATE]
        apiGroups: [apps.openshift.io]
        apiVersions: [v1]
        resources: [deploymentconfigs]
        scope: Namespaced
      - operations: [CREATE, UPDATE]
        apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [rollouts]
        scope: Namespaced
    matchConditions:
      # A finding is reported once, on the highest owner whose kind is known.
      - name: no-known-controller
        expression: >-
          !has(object.metadata.ownerReferences) ||
          !object.metadata.ownerReferences.exists(o,
          has(o.controller) && o.controller && has(o.apiVersion) && has(o.kind) &&
          (o.apiVersion.split('/')[0] + '/' + o.kind) in [
          'apps/Deployment', 'apps/StatefulSet', 'apps/DaemonSet', 'apps/ReplicaSet',
          'v1/ReplicationController', 'batch/Job', 'batch/CronJob',
          'apps.openshift.io/DeploymentConfig', 'argoproj.io/Rollout'])
  - name: claims.outlive.dev
    {{- include "outlive.call" (list . "/validate" "Ignore") | nindent 4 }}
    {{- include "outlive.optedIn" . | nindent 4 }}
    rules:
      - operations: [CREATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumeclaims]
        scope: Namespaced
    matchConditions:
      # Nobody reads a warning that goes to a controller. They are listed by name because k3s
      # installs its users' charts from accounts in kube-system too.
      - name: not-from-a-controller
        expression: >-
          !has(request.userInfo.username) || !(request.userInfo.username in [
          'system:kube-controller-manager',
          'system:serviceaccount:kube-system:statefulset-controller',
          'system:serviceaccount:kube-system:ephemeral-volume-controller'])
  - name: namespaces.outlive.dev
    {{- include "outlive.call" (list . "/validate" "Ignore") | nindent 4 }}
    {{- include "outlive.optedIn" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
    matchConditions:
      - name: opt-in-changed
        expression: >-
          oldObject == null || ['outlive.dev/mode', 'outlive.dev/policy'].exists(label,
          object.metadata.?labels[?label] != oldObject.metadata.?labels[?label]) ||
          object.metadata.?annotations[?'outlive.dev/on-node-loss'] !=
          oldObject.metadata.?annotations[?'outlive.dev/on-node-loss']
  - name: policies.outlive.dev
    {{- include "outlive.call" (list . "/validate" "Ignore") | nindent 4 }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        scope: Namespaced
    matchConditions:
      # outlive's own Pods cannot start without this one.
      - name: not-the-cluster-ca
        expression: >-
          !has(object.metadata.name) || object.metadata.name != 'kube-root-ca.crt'

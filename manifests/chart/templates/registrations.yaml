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
  The entries do not overlap, so a Pod still costs one validating call. A selector has no "or", so the
  namespaces that enforce by default need an entry of their own.
  */}}
  {{- $enforced := list "{key: outlive.dev/mode, operator: In, values: [enforce]}" }}
  {{- $unenforced := list "{key: outlive.dev/mode, operator: NotIn, values: [enforce]}" }}
  {{- $byDefault := list }}
  {{- if eq .Values.defaultMode "enforce" }}
  {{- $unenforced = append $unenforced "{key: outlive.dev/mode, operator: Exists}" }}
  {{- $named := printf "{key: kubernetes.io/metadata.name, operator: NotIn, values: %s}" (include "outlive.withoutDefault" .) }}
  {{- $byDefault = list (list "unlabelled-bare-pods" (list "{key: outlive.dev/mode, operator: DoesNotExist}" $named) "Fail") }}
  {{- end }}
  {{- range concat (list (list "bare-pods" $enforced "Fail") (list "unenforced-bare-pods" $unenforced "Ignore")) $byDefault }}
  - name: {{ first . }}.outlive.dev
    {{- include "outlive.call" (list $ "/validate" (last .)) | nindent 4 }}
    {{- include "outlive.optedIn" $ | nindent 4 }}
        {{- range index . 1 }}
        - {{ . }}
        {{- end }}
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
      - operations: [UPDATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments/scale, statefulsets/scale, replicasets/scale]
        scope: Namespaced
      - operations: [UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [replicationcontrollers/scale]
        scope: Namespaced
      - operations: [UPDATE]
        apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [rollouts/scale]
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
      # A scale-down never waits for the webhook.
      - name: no-scale-down
        expression: >-
          request.?subResource.orValue('') != 'scale' ||
          object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0)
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

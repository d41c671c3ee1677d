{{- if .Values.monitor.enabled }}
{{- $namespace := .Release.Namespace | quote }}
{{- $labels := include "outlive.labels" "monitor" }}
{{- /* At audit, nothing is changed. */}}
{{- $tunes := and .Values.monitor.tune (not .Values.audit) }}
{{- $servesThePage := (.Values.monitor.service | default dict).enabled }}
{{- if $tunes }}
# The permission to patch a Pod would let the monitor change images and labels too. This policy confines it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-monitor-scope
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-monitor
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:outlive-monitor'
  variables:
    - name: versions
      expression: "[dyn(object), dyn(oldObject)]"
    - name: nodeTaints
      expression: "['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable']"
    - name: annotations
      expression: variables.versions.map(pod, pod.metadata.?annotations.orValue({}))
    - name: tolerations
      expression: variables.versions.map(pod, pod.spec.?tolerations.orValue([]))
  validations:
    - expression: >-
        {{ include "outlive.atEnforce" . }}
      reason: Forbidden
      message: the monitor changes Pods only in namespaces at enforce
    - expression: >-
        variables.versions.all(one, variables.versions.all(other,
        one.spec.all(key, key == 'tolerations' || (key in other.spec && one.spec[key] == other.spec[key])) &&
        one.metadata.all(key, key in ['annotations', 'managedFields', 'generation'] ||
        (key in other.metadata && one.metadata[key] == other.metadata[key])))) &&
        variables.annotations.all(one, variables.annotations.all(other,
        one.all(key, key == 'outlive.dev/tuned' || (key in other && one[key] == other[key]))))
      reason: Forbidden
      message: the monitor changes only tolerations and the annotation outlive.dev/tuned
    # The API server ensures that no entry is removed.
    - expression: >-
        variables.tolerations[0].all(entry, entry in variables.tolerations[1] ||
        (entry.?key.orValue('') in variables.nodeTaints && entry.?operator.orValue('') == 'Exists' &&
        entry.?effect.orValue('') == 'NoExecute' && has(entry.tolerationSeconds))) &&
        variables.tolerations[0].filter(entry, !(entry.?key.orValue('') in variables.nodeTaints)) ==
        variables.tolerations[1].filter(entry, !(entry.?key.orValue('') in variables.nodeTaints))
      reason: Forbidden
      message: the monitor sets only the seconds of the not-ready and unreachable tolerations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-monitor-scope
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: outlive-monitor-scope
  validationActions: [Deny]
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-monitor
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-monitor
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- include "outlive.readerRules" "[list, watch]" | nindent 2 }}
  {{- if $tunes }}
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-monitor
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-monitor}
subjects:
  - {kind: ServiceAccount, name: outlive-monitor, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-monitor
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  # The monitor reads the policies.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  # The monitor writes its record. With a name, create allows only a server-side apply, which restores a deleted record.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-outages], verbs: [get, update, patch, create]}
  {{- if $tunes }}
  # Before it tunes, the monitor checks that the webhook does not run with --audit.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [outlive], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-monitor
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-monitor}
subjects:
  - {kind: ServiceAccount, name: outlive-monitor, namespace: {{ $namespace }}}
---
# This holds the monitor's record of outages, and the notifications that are not sent yet.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outlive-outages
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive-monitor
  namespace: {{ $namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.monitor.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      {{- include "outlive.podMetadata" (list . "monitor") | nindent 6 }}
    spec:
      serviceAccountName: outlive-monitor
      {{- include "outlive.podSettings" (merge (dict "unreachableSeconds" "0" "notReadySeconds" "15") .) | nindent 6 }}
      # The Pod uses the node's resolver, because cluster DNS may be on the dead node.
      dnsPolicy: {{ .Values.monitor.dnsPolicy }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              {{- $labels | nindent 14 }}
      containers:
        - name: monitor
          command: [/outlive]
          args:
            - monitor
            - --probe-listen=[::]:8080
            {{- if $servesThePage }}
            - --page-listen=[::]:8090
            {{- else }}
            # Only kubectl port-forward reaches this address.
            - --page-listen=127.0.0.1:8090
            {{- end }}
            - --notify-dir=/etc/outlive/notify
            - --interval={{ .Values.monitor.interval }}
            - --fence-namespace={{ .Values.fence.namespace }}
            - --log-format={{ .Values.logFormat }}
            {{- if $tunes }}
            - --tune
            {{- end }}
            {{- /* The monitor refuses a flag that is given twice, so extraArgs replace these. */}}
            {{- $extraFlags := list }}
            {{- range .Values.monitor.extraArgs }}
            {{- $extraFlags = append $extraFlags (splitList "=" . | first) }}
            {{- end }}
            {{- range $flag, $value := dict "--within" .Values.monitor.within "--notify-after" .Values.monitor.notifyAfter }}
            {{- if and $value (not (has $flag $extraFlags)) }}
            - {{ printf "%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.monitor.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- include "outlive.containerSettings" . | nindent 10 }}
            # kubectl exec passes on the environment and no flags, so --test-notify finds the Secret through this.
            - {name: OUTLIVE_NOTIFY_DIR, value: /etc/outlive/notify}
            {{- with .Values.monitor.notifyFormat }}
            - {name: OUTLIVE_NOTIFY_FORMAT, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.monitor.heartbeatUrl }}
            - {name: OUTLIVE_HEARTBEAT_URL, value: {{ quote . }}}
            {{- end }}
            # The allocator gives the memory of a forecast back at once.
            - {name: MIMALLOC_PURGE_DELAY, value: "0"}
          ports:
            - {name: metrics, containerPort: 8080}
            {{- if $servesThePage }}
            - {name: page, containerPort: 8090}
            {{- end }}
          {{- include "outlive.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.monitor.resources | nindent 12 }}
          volumeMounts:
            - {name: notify, mountPath: /etc/outlive/notify, readOnly: true}
      volumes:
        - {name: notify, secret: {secretName: {{ .Values.monitor.existingSecret | default "outlive-notify" | quote }}, optional: true}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlive-monitor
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

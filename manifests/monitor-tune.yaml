# Rendered from manifests/chart by manifests/render. Edit the chart, not this file.
---
# Source: outlive/templates/monitor.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlive-monitor
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: outlive
      app.kubernetes.io/component: monitor
---
# Source: outlive/templates/monitor.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-monitor
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
---
# Source: outlive/templates/monitor.yaml
# This holds the monitor's record of outages, and the notifications that are not sent yet.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outlive-outages
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
---
# Source: outlive/templates/monitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-monitor
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, replicationcontrollers, resourcequotas, limitranges, services, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments, storageclasses, csidrivers, csinodes], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [list, watch]}
  - {apiGroups: [traefik.io], resources: [ingressroutes], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - {apiGroups: [longhorn.io], resources: [replicas, settings], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list, watch]}
  # These ConfigMaps hold the fencer's reports. Its namespace may not exist, so no Role can be made there.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-fence-state, outlive-fence-replicas], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
---
# Source: outlive/templates/monitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-monitor
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-monitor}
subjects:
  - {kind: ServiceAccount, name: outlive-monitor, namespace: "outlive-system"}
---
# Source: outlive/templates/monitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-monitor
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
rules:
  # The monitor reads the policies.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  # The monitor writes its record. With a name, create allows only a server-side apply, which restores a deleted record.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-outages], verbs: [get, update, patch, create]}
  # Before it tunes, the monitor checks that the webhook does not run with --audit.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [outlive], verbs: [get]}
---
# Source: outlive/templates/monitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-monitor
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-monitor}
subjects:
  - {kind: ServiceAccount, name: outlive-monitor, namespace: "outlive-system"}
---
# Source: outlive/templates/monitor.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive-monitor
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: outlive
      app.kubernetes.io/component: monitor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outlive
        app.kubernetes.io/component: monitor
    spec:
      serviceAccountName: outlive-monitor
      priorityClassName: "outlive"
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
      # The Pod uses the node's resolver, because cluster DNS may be on the dead node.
      dnsPolicy: Default
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: outlive
              app.kubernetes.io/component: monitor
      containers:
        - name: monitor
          command: [/outlive]
          args:
            - monitor
            - --probe-listen=[::]:8080
            # Only kubectl port-forward reaches this address.
            - --page-listen=127.0.0.1:8090
            - --notify-dir=/etc/outlive/notify
            - --interval=15
            - --fence-namespace=outlive-fence
            - --log-format=text
            - --tune
          image: "outlive:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: OUTLIVE_NAMESPACE, value: "outlive-system"}
            # kubectl exec passes on the environment and no flags, so --test-notify finds the Secret through this.
            - {name: OUTLIVE_NOTIFY_DIR, value: /etc/outlive/notify}
            # The allocator gives the memory of a forecast back at once.
            - {name: MIMALLOC_PURGE_DELAY, value: "0"}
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
              memory: 384Mi
            requests:
              cpu: 10m
              memory: 32Mi
          volumeMounts:
            - {name: notify, mountPath: /etc/outlive/notify, readOnly: true}
      volumes:
        - {name: notify, secret: {secretName: "outlive-notify", optional: true}}
---
# Source: outlive/templates/monitor.yaml
# The permission to patch a Pod would let the monitor change images and labels too. This policy confines it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: outlive-monitor-scope
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-monitor
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username == 'system:serviceaccount:outlive-system:outlive-monitor'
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
        namespaceObject.metadata.?labels[?'outlive.dev/mode'].orValue('') == 'enforce'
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
# Source: outlive/templates/monitor.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: outlive-monitor-scope
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: monitor
spec:
  policyName: outlive-monitor-scope
  validationActions: [Deny]

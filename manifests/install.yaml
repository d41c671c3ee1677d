# Rendered from manifests/chart by manifests/render. Edit the chart, not this file.
---
# Source: outlive/templates/priority.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: outlive
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
value: 1000000
description: Lets outlive find room on the nodes that are left when one dies.
---
# Source: outlive/templates/priority.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: outlive-certs
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
value: 1000000
preemptionPolicy: Never
description: Puts outlive's routine certificate check first in the queue, and evicts nothing for it.
---
# Source: outlive/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    pod-security.kubernetes.io/enforce: restricted
---
# Source: outlive/templates/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlive
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: outlive
      app.kubernetes.io/component: webhook
---
# Source: outlive/templates/certs-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-certs
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
---
# Source: outlive/templates/server-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
---
# Source: outlive/templates/certs-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-certs
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [outlive]
    verbs: [get, patch]
---
# Source: outlive/templates/roles.yaml
# This role is for people. The chart binds nobody to it: see docs/node-down.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-reader
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: roles
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, replicationcontrollers, resourcequotas, limitranges, services, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list]
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments, storageclasses, csidrivers, csinodes], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, list]}
  - {apiGroups: [traefik.io], resources: [ingressroutes], verbs: [get, list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list]
  - {apiGroups: [longhorn.io], resources: [replicas, settings], verbs: [get, list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [get, list]}
  # These ConfigMaps hold the fencer's reports. Its namespace may not exist, so no Role can be made there.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-fence-state, outlive-fence-replicas], verbs: [get]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
  # The commands read the policies, and the record of outages.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  # outlive status creates a Pod in a dry run.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-probe], verbs: [create, patch]}
---
# Source: outlive/templates/roles.yaml
# This role is for people. The chart binds nobody to it: see docs/node-down.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-on-call
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: roles
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, replicationcontrollers, resourcequotas, limitranges, services, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list]
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments, storageclasses, csidrivers, csinodes], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, list]}
  - {apiGroups: [traefik.io], resources: [ingressroutes], verbs: [get, list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list]
  - {apiGroups: [longhorn.io], resources: [replicas, settings], verbs: [get, list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [get, list]}
  # These ConfigMaps hold the fencer's reports. Its namespace may not exist, so no Role can be made there.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-fence-state, outlive-fence-replicas], verbs: [get]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
  # The commands read the policies, and the record of outages.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  # outlive status creates a Pod in a dry run.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-probe], verbs: [create, patch]}
  # The commands release a node, end a controller's back-off, and tune Pods.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [patch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [patch]}
  # outlive drill finds the other API servers, because the node may run the one in the kubeconfig.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
# Source: outlive/templates/server-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers]
    verbs: [list, watch]
  # The webhook names the workload when it warns about a claim that is applied after that workload.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # The webhook keeps the requests of each Pod, to tell whether a change leaves room to fail over.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # The webhook lists these for one namespace, when its label is set or a rollout could hang. It caches none.
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  # Where Longhorn frees a dead node's Pods, the warnings that it cures become notes.
  - {apiGroups: [longhorn.io], resources: [settings], resourceNames: [node-down-pod-deletion-policy], verbs: [list]}
  # The webhook reads the fencer's reports, if there are any. The warnings that the fencer cures become notes.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-fence-replicas], verbs: [get]}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: outlive/templates/certs-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-certs
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-certs}
subjects:
  - {kind: ServiceAccount, name: outlive-certs, namespace: "outlive-system"}
---
# Source: outlive/templates/server-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive}
subjects:
  - {kind: ServiceAccount, name: outlive, namespace: "outlive-system"}
---
# Source: outlive/templates/certs-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-certs
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [outlive-tls]
    verbs: [get, update]
  # RBAC cannot limit create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # The ServiceAccount owns the Secret, so that uninstalling removes both.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [outlive-certs]
    verbs: [get]
---
# Source: outlive/templates/server-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # The webhook watches its own certificate, and serves it as soon as it exists.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [outlive-tls]
    verbs: [list, watch]
---
# Source: outlive/templates/certs-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-certs
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-certs}
subjects:
  - {kind: ServiceAccount, name: outlive-certs, namespace: "outlive-system"}
---
# Source: outlive/templates/server-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive}
subjects:
  - {kind: ServiceAccount, name: outlive, namespace: "outlive-system"}
---
# Source: outlive/templates/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: outlive
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 8443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
---
# Source: outlive/templates/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: outlive
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outlive
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: outlive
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
      # This is only a preference, so that one node can run every replica.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: outlive
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          command: [/outlive]
          args:
            - serve
            - --listen=[::]:8443
            - --probe-listen=[::]:8080
            - --tls-secret=outlive-tls
            - --node-name=$(NODE_NAME)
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
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: https, containerPort: 8443}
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
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 64Mi
---
# Source: outlive/templates/certs.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: outlive-certs-0edfbd1e
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
  # These let Argo CD and Flux make the Job again, since its template cannot be patched.
  annotations:
    argocd.argoproj.io/sync-options: Force=true,Replace=true
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outlive
        app.kubernetes.io/component: certs
    spec:
      serviceAccountName: outlive-certs
      restartPolicy: OnFailure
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
        - name: certs
          command: [/outlive-certs]
          args: [--valid-days, "365"]
          image: "outlive:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: OUTLIVE_NAMESPACE, value: "outlive-system"}
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 10m
              memory: 16Mi
---
# Source: outlive/templates/certs.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: outlive-certs
  namespace: "outlive-system"
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: certs
spec:
  schedule: "*/10 * * * *"
  # A run on a dead node never ends, so Forbid would skip every later one. A run may be cut short at any point.
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 300
      template:
        metadata:
          labels:
            app.kubernetes.io/name: outlive
            app.kubernetes.io/component: certs
        spec:
          serviceAccountName: outlive-certs
          restartPolicy: OnFailure
          priorityClassName: "outlive-certs"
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
            - name: certs
              command: [/outlive-certs]
              args: [--valid-days, "365"]
              image: "outlive:0.2.0"
              imagePullPolicy: IfNotPresent
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              env:
                - {name: OUTLIVE_NAMESPACE, value: "outlive-system"}
              resources:
                limits:
                  memory: 64Mi
                requests:
                  cpu: 10m
                  memory: 16Mi
---
# Source: outlive/templates/registrations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: outlive
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
  annotations:
    # AKS would otherwise add to each namespaceSelector, and the next apply would conflict with it.
    admissions.enforcer/disabled: "true"
    # The commands and the add-ons read the annotations of outlive.dev, so that they agree with the webhook.
    outlive.dev/add-on-namespaces: "outlive-fence,outlive-fence-watchdog"
webhooks:
  - name: pods.outlive.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "outlive-system", name: outlive, port: 8443, path: /mutate}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - {key: outlive.dev/mode, operator: Exists}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","outlive-system","outlive-fence","outlive-fence-watchdog"]
        - {key: outlive.dev/mode, operator: NotIn, values: [ignore]}
    reinvocationPolicy: Never
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
---
# Source: outlive/templates/registrations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: outlive
  labels:
    app.kubernetes.io/name: outlive
    app.kubernetes.io/component: webhook
  annotations:
    # AKS would otherwise add to each namespaceSelector, and the next apply would conflict with it.
    admissions.enforcer/disabled: "true"
    # The commands and the add-ons read the annotations of outlive.dev, so that they agree with the webhook.
    outlive.dev/add-on-namespaces: "outlive-fence,outlive-fence-watchdog"
webhooks:
  - name: pods.outlive.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "outlive-system", name: outlive, port: 8443, path: /validate}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - {key: outlive.dev/mode, operator: Exists}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","outlive-system","outlive-fence","outlive-fence-watchdog"]
        - {key: outlive.dev/mode, operator: NotIn, values: [ignore]}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    matchConditions:
      # A controller's Pod is never denied, so it costs the mutating call alone.
      - name: no-controller
        expression: >-
          !has(object.metadata.ownerReferences) ||
          !object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)
  - name: workloads.outlive.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "outlive-system", name: outlive, port: 8443, path: /validate}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - {key: outlive.dev/mode, operator: Exists}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","outlive-system","outlive-fence","outlive-fence-watchdog"]
        - {key: outlive.dev/mode, operator: NotIn, values: [ignore]}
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
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "outlive-system", name: outlive, port: 8443, path: /validate}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - {key: outlive.dev/mode, operator: Exists}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","outlive-system","outlive-fence","outlive-fence-watchdog"]
        - {key: outlive.dev/mode, operator: NotIn, values: [ignore]}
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
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "outlive-system", name: outlive, port: 8443, path: /validate}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - {key: outlive.dev/mode, operator: Exists}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","outlive-system","outlive-fence","outlive-fence-watchdog"]
        - {key: outlive.dev/mode, operator: NotIn, values: [ignore]}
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
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "outlive-system", name: outlive, port: 8443, path: /validate}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "outlive-system"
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

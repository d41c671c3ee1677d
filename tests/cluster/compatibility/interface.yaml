# What users of release 0.1.0 (commit 0153152) rely on. It is a record: a test that fails on it has found a break.

# `with` is a sample of a command's arguments. `takes` lists every value of a flag, or samples where any will do.
commands:
  outlive:
    flags:
    - {names: [--help, -h]}
    - {names: [--version, -V]}
  outlive check:
    with: [a.yaml b.yaml, "-"]
    flags:
    - &exclude {names: [--exclude], takes: [a.yaml], repeats: true}
    - &assumed-namespace {names: [--namespace, -n], takes: [shop], default: default}
    - &policy {names: [--policy], takes: [a.yaml], repeats: true}
    - &format {names: [--format, -o], takes: [text, json, sarif, github], default: text}
    - &fail-on {names: [--fail-on], takes: [note, warn, deny, never], default: warn}
    - &no-notes {names: [--no-notes]}
  outlive fix:
    with: [a.yaml b.yaml, "-"]
    flags:
    - {names: [--rule], takes: [bare-pod, slow-eviction, "bare-pod,slow-eviction"], repeats: true}
    - {names: [--diff]}
    - *exclude
    - *assumed-namespace
    - *policy
    - *fail-on
  outlive scan:
    flags:
    - &kubeconfig {names: [--kubeconfig], takes: [config]}
    - &context {names: [--context], takes: [plant]}
    - &home {names: [--outlive-namespace], takes: [ops], default: outlive-system, env: OUTLIVE_NAMESPACE}
    - &namespace {names: [--namespace, -n], takes: [shop]}
    - &all {names: [--all-namespaces, -A]}
    - *policy
    - *format
    - *fail-on
    - *no-notes
  outlive what-if:
    with: [edge-1 edge-2]
    flags:
    - {names: [--zone], takes: [rack-a], repeats: true}
    - {names: [--from], takes: [dump.yaml, "-"], repeats: true}
    - &plain {names: [--format, -o], takes: [text, json], default: text}
    - &grace {names: [--grace-period, --node-monitor-grace-period], takes: &seconds ["0", "40", 40s, 5m]}
    - &monitor {names: [--monitor-period, --node-monitor-period], takes: *seconds}
    - &taint {names: [--taint-interval], takes: *seconds}
    - &quota {names: [--quota-sync], takes: *seconds}
    - *fail-on
    - *kubeconfig
    - *context
    - *home
    - *namespace
    - *all
  outlive why:
    with: [edge-1]
    flags: [*plain, *fail-on, *grace, *monitor, *taint, *quota, *kubeconfig, *context, *home, *namespace, *all]
  outlive release:
    with: [edge-1]
    flags:
    - {names: [--powered-off]}
    - {names: [--undo]}
    - {names: [--dry-run]}
    - {names: [--yes, -y]}
    - {names: [--timeout], takes: *seconds, default: "120"}
    - *kubeconfig
    - *context
    - *home
    - *namespace
    - *all
  outlive status:
    flags: [*plain, *kubeconfig, *context, *home, *namespace, *all]
  outlive explain:
    with: [bare-pod]
  outlive serve:
    flags:
    - {names: [--listen], takes: ["127.0.0.1:8443"], default: "0.0.0.0:8443"}
    - {names: [--probe-listen], takes: ["127.0.0.1:8080"], default: "0.0.0.0:8080"}
    - {names: [--tls-dir], takes: [tls], default: /tls}
    - {names: [--audit]}
    - {names: [--shutdown-delay], takes: ["0"], default: "5"}
    - &log-format {names: [--log-format], takes: [text, json], default: text}
    - &log-level {names: [--log-level], takes: [error, warn, info, debug, trace], default: info}
    - *kubeconfig
    - *context
    - *home
  outlive rewriter:
    flags: [*log-format, *log-level, *kubeconfig, *context, *home]
  outlive schema: {}
  outlive completions:
    with: [bash, elvish, fish, powershell, zsh]
  outlive-certs:
    flags:
    - {names: [--namespace, -n], takes: [ops], default: outlive-system, env: OUTLIVE_NAMESPACE}
    - {names: [--valid-days], takes: ["1", "3650"], default: "365"}
    - {names: [--renew]}
    - {names: [--settle], takes: ["0"], default: "10"}
    - {names: [--wait], takes: ["0"], default: "20"}
    - {names: [--version, -V]}
    - *kubeconfig
    - *context

# The fields of `--format json`, by their type. A path passes through lists.
json:
  check:
    string: [findings.rule, findings.level, findings.kind, findings.namespace, findings.name, findings.message,
      findings.help, findings.field, findings.file, errors.file, errors.message, unchecked, notices]
    number: [findings.line, findings.column, errors.line, summary.workloads, summary.deny, summary.warn,
      summary.note, summary.exempted, summary.exemptedByRule.one-off-pod, summary.otherObjects, summary.notManifests]
    boolean: [findings.certain]
  scan:
    string: [findings.rule, findings.level, findings.kind, findings.namespace, findings.name, findings.message,
      findings.help, findings.field, notices, untuned.namespace, untuned.kind, untuned.name, untuned.pods]
    number: [summary.workloads, summary.deny, summary.warn, summary.note, summary.exempted]
    boolean: [findings.certain]
    "null": [findings.file, findings.line, findings.column]
  what-if:
    string: [workloads.kind, workloads.namespace, workloads.name, workloads.node, workloads.outcome,
      workloads.causes, workloads.remedy, workloads.pods, nodes.name, nodes.takesDown, warnings, assumptions]
    number: [workloads.seconds, workloads.marginSeconds, workloads.taintedAt, workloads.evictedAt, nodes.down,
      nodes.slowestSeconds, nodes.outcomes.lost, nodes.outcomes.stranded, nodes.outcomes.stuck,
      nodes.outcomes.unknown, nodes.outcomes.recovers, nodes.outcomes.per-node]
    boolean: [workloads.serving]
    "null": [workloads.seconds, workloads.evictedAt, workloads.remedy, nodes.takesDown, nodes.slowestSeconds]
  why:
    string: [workloads.kind, workloads.namespace, workloads.name, workloads.node, workloads.outcome,
      workloads.causes, workloads.remedy, workloads.pods, nodes.name, warnings]
    number: [workloads.seconds, workloads.remainingSeconds, workloads.marginSeconds, workloads.taintedAt,
      workloads.evictedAt, nodes.down, nodes.slowestSeconds, nodes.outcomes.stuck]
    boolean: [workloads.serving]
    "null": [workloads.seconds, workloads.remedy, nodes.takesDown]
  status:
    string: [webhook.version, webhook.certificateExpiry, probe, namespaces.name, namespaces.mode,
      namespaces.policy, problems, notices]
    number: [webhook.cacheAgeSeconds]
    boolean: [webhook.mutated, webhook.auditOnly, namespaces.excluded]
    "null": [webhook]

rules:
  bare-pod: deny
  one-off-pod: warn
  slow-eviction: note
  never-evicted: warn
  rwo-recreate: warn
  rwo-rolling: warn
  statefulset-stuck: warn
  pinned-to-node: warn
  rollout-would-hang: deny
  host-path: note
  job-not-retried: note
  single-replica: note
  unspread-replicas: note

metrics:
  outlive_reviews_total: [webhook, mode, result]
  outlive_findings_total: [rule, level, mode]
  outlive_lookups_total: [resource, result]
  outlive_review_duration_seconds_bucket: [webhook, le]
  outlive_review_duration_seconds_count: [webhook]
  outlive_review_duration_seconds_sum: [webhook]
  outlive_policy_errors: []
  outlive_cache_age_seconds: [resource]
  outlive_certificate_expiry_timestamp_seconds: []

routes:
  reviews: [/mutate, /validate]
  probes: [/healthz, /readyz, /metrics]

# Labels and annotations. The rewriter's are on the objects under `rewrite`.
metadata:
  modeLabel: outlive.dev/mode
  modes: {audit: admits, warn: warns, enforce: denies}
  policyLabel: outlive.dev/policy
  exemption: {outlive.dev/ignore: bare-pod, outlive.dev/reason: it is a test}
  probe: {outlive.dev/probe: sent}
  releasedNode: {outlive.dev/released-by: ada, outlive.dev/released-at: "2001-01-01T00:00:00Z"}

# Every value of the chart, with a sample that is not its default. Some switch others off, so there are several sets.
chart:
- image.repository: registry.example/outlive
  image.tag: sample
  image.pullPolicy: Always
  imagePullSecrets: [{name: pull}]
  replicas: 3
  logFormat: json
  excludedNamespaces: [legacy]
  policies: {default: {version: 1}}
  timeoutSeconds: 7
  failClosed: true
  resources: {limits: {memory: 1Gi}}
  priorityClassName: high
  nodeSelector: {role: infra}
  tolerations: [{key: infra, operator: Exists}]
  podSecurityContext: {runAsUser: 1000}
  certificates.schedule: 0 * * * *
  certificates.validDays: 90
  certificates.resources: {limits: {memory: 1Gi}}
  createNamespace: true
- audit: true
  certManager.enabled: true
  certManager.issuerRef: {kind: ClusterIssuer, name: internal-ca}
  monitoring.enabled: true
  monitoring.labels: {release: prometheus}
  monitoring.interval: 1m
  monitoring.alerts: false
  rewriter.enabled: true
  rewriter.resources: {limits: {memory: 1Gi}}

# A policy that uses every key.
policy:
  version: 1
  rules: {bare-pod: rewrite, one-off-pod: deny, host-path: warn, pinned-to-node: note, single-replica: ignore}
  tolerations:
    stateless: {notReady: 11, unreachable: 12}
    stateful: {notReady: 13, unreachable: 14}
    clusterDefault: 300
    ownerKinds: [ReplicaSet, StatefulSet, Job]
  cluster: {releasesDeadNodes: true}
  builtinExemptions: false
  annotationExemptions: false
  exemptions:
  - rules: [one-off-pod]
    namespaces: ["test-*"]
    users: ["adm*"]
    groups: [operators]
    selector:
      matchLabels: {team: billing}
      matchExpressions: [{key: tier, operator: NotIn, values: [web]}]
    until: 2999-03-31
    reason: the runner retries by itself
  - {namespaces: ["*"], until: "2001-03-31T18:00:00Z"}

rewrite:
  pod:
    apiVersion: v1
    kind: Pod
    metadata: {name: sensor, labels: {app: sensor}, annotations: {team: plant}}
    spec: {containers: [{name: app, image: "app:1"}]}
  # The name of the label, the annotation and the scheduling gate of a Pod that waits for the rewriter.
  mark: outlive.dev/rewrite
  # What the release makes of that Pod. The digest is of the template, as compact JSON with sorted keys.
  deployment:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: sensor
      labels: {app: sensor}
      annotations:
        outlive.dev/rewritten: "95f3a898046e66c7"
        outlive.dev/requested-by: ada
        outlive.dev/source-uid: 7b0c1f52-3d0e-4c53-9a55-0f6d1c2e8a41
    spec:
      replicas: 1
      selector: {matchLabels: {outlive.dev/pod: sensor}}
      template:
        metadata: {labels: {app: sensor, outlive.dev/pod: sensor}, annotations: {team: plant}}
        spec:
          containers:
          - name: app
            image: app:1
            imagePullPolicy: IfNotPresent
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
          dnsPolicy: ClusterFirst
          enableServiceLinks: true
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          serviceAccount: default
          serviceAccountName: default
          terminationGracePeriodSeconds: 30

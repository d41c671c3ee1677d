# The names that users of version 0.1.0 (commit b8a693e) rely on. They include all those of the first release (commit
# 0153152). This file is a record: a test that fails on it has found a break.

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
    - &notes {names: [--notes]}
    - &exempted {names: [--exempted]}
    - {names: [--render]}
    - {names: [--render-timeout], takes: ["10"], default: "60"}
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
    - *notes
    - *exempted
    - &fencer {names: [--fence-namespace], takes: [ops], default: outlive-fence, env: OUTLIVE_FENCE_NAMESPACE}
  outlive tune:
    flags:
    - {names: [--dry-run]}
    - {names: [--undo]}
    - &plain {names: [--format, -o], takes: [text, json], default: text}
    - *kubeconfig
    - *context
    - *home
    - *namespace
    - *all
  outlive what-if:
    with: [edge-1 edge-2]
    flags:
    - {names: [--zone], takes: [rack-a], repeats: true}
    - {names: [--from], takes: [dump.yaml, "-"], repeats: true}
    - {names: [--format, -o], takes: [text, json, html], default: text}
    - &grace {names: [--grace-period, --node-monitor-grace-period], takes: &seconds ["0", "40", 40s, 5m]}
    - &monitor {names: [--monitor-period, --node-monitor-period], takes: *seconds}
    - &taint {names: [--taint-interval], takes: *seconds}
    - &quota {names: [--quota-sync], takes: *seconds}
    - &rate {names: [--api-rate, --kube-api-qps], takes: ["1", "100000"]}
    - &verbose {names: [--verbose, -v]}
    - {names: [--release-after], takes: *seconds}
    - {names: [--drain]}
    - {names: [--delete-emptydir-data]}
    - {names: [--baseline], takes: [baseline.json]}
    - *fencer
    - *fail-on
    - *kubeconfig
    - *context
    - *home
    - *namespace
    - *all
  outlive why:
    with: [edge-1]
    flags: [*plain, *fail-on, *grace, *monitor, *taint, *quota, *rate, *verbose, *kubeconfig, *context, *home,
      *fencer, *namespace, *all]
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
    flags: [*plain, *kubeconfig, *context, *home, *fencer, *namespace, *all]
  outlive explain:
    with: [bare-pod]
  outlive serve:
    flags:
    - {names: [--listen], takes: ["127.0.0.1:8443"], default: "0.0.0.0:8443"}
    - {names: [--probe-listen], takes: ["127.0.0.1:8080"], default: "0.0.0.0:8080"}
    - {names: [--tls-dir], takes: [tls], default: /tls}
    - {names: [--tls-secret], takes: [outlive-tls]}
    - {names: [--keep-connections]}
    - &node-name {names: [--node-name], takes: [edge-1]}
    - *fencer
    - {names: [--audit]}
    - {names: [--shutdown-delay], takes: ["0"], default: "5"}
    - &log-format {names: [--log-format], takes: [text, json], default: text}
    - &log-level {names: [--log-level], takes: [error, warn, info, debug, trace], default: info}
    - *kubeconfig
    - *context
    - *home
  outlive rewriter:
    flags:
    - &probes {names: [--probe-listen], takes: ["127.0.0.1:8080"]}
    - *log-format
    - *log-level
    - *kubeconfig
    - *context
    - *home
  outlive monitor:
    flags:
    - {names: [--page-listen], takes: ["127.0.0.1:8090"]}
    - {names: [--interval], takes: ["1", "3600"], default: "15"}
    - {names: [--tune]}
    - {names: [--notify], takes: ["https://ntfy.example/site"], env: OUTLIVE_NOTIFY_URL}
    - {names: [--notify-format], takes: [text, slack]}
    - {names: [--notify-ca], takes: [ca.crt]}
    - *probes
    - *grace
    - *monitor
    - *taint
    - *quota
    - *rate
    - *log-format
    - *log-level
    - *kubeconfig
    - *context
    - *home
    - *fencer
  outlive fence status:
    flags: [{names: [--history]}, *plain, *kubeconfig, *context, *home, *fencer]
  outlive fence test:
    with: [edge-1]
    flags: [*kubeconfig, *context, *home, *fencer]
  outlive fence pause:
    flags: [{names: [--for], takes: [30m, 2h]}, *kubeconfig, *context, *home, *fencer]
  outlive fence resume:
    flags: [*kubeconfig, *context, *home, *fencer]
  outlive fence check:
    with: [config.yaml, "-"]
  outlive fence run:
    flags:
    - {names: [--config], takes: [config.yaml]}
    - {names: [--use-last-good]}
    - {names: [--credentials-dir], takes: [secrets]}
    - *node-name
    - *probes
    - *log-format
    - *log-level
    - *kubeconfig
    - *context
    - *home
    - *fencer
  outlive fence watchdog:
    flags:
    - {names: [--device], takes: ["213"]}
    - *node-name
    - *log-format
    - *log-level
    - *kubeconfig
    - *context
    - *home
    - *fencer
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

# Command lines with their exit statuses. They run in `tests/fixtures/site`, with no cluster.
exitStatuses:
  check deploy/storage.yaml: 0
  check deploy: 1
  check deploy --fail-on never: 0
  check broken: 2
  fix --diff deploy/storage.yaml: 0
  fix --diff deploy: 1
  fix --diff broken: 2
  what-if --from k3s.yaml: 1
  what-if --from k3s.yaml --fail-on never: 0
  what-if k3s-1 --drain --from k3s.yaml: 1
  what-if no-such-node --from k3s.yaml: 2
  explain no-such-rule: 2
  scan: 2
  tune: 2
  why: 2
  status: 2
  release edge-1 --dry-run: 2
  fence status: 2
  fence test edge-1: 2
  fence pause --for 1h: 2

# The fields of `--format json`, by their type. A path passes through lists. Those of `fence status` are in
# `formats.yaml`, beside the report that they are made from.
json:
  check:
    string: [findings.rule, findings.level, findings.kind, findings.namespace, findings.name, findings.message,
      findings.help, findings.field, findings.file, errors.file, errors.message, unchecked, notices,
      exemptions.rule, exemptions.kind, exemptions.namespace, exemptions.name, exemptions.reason, exemptions.by]
    number: [findings.line, findings.column, errors.line, summary.workloads, summary.deny, summary.warn,
      summary.note, summary.exempted, summary.exemptedByRule.one-off-pod, summary.otherObjects, summary.notManifests]
    boolean: [findings.certain]
    "null": [exemptions.until]
  scan:
    string: [findings.rule, findings.level, findings.kind, findings.namespace, findings.name, findings.message,
      findings.help, findings.field, notices, untuned.namespace, untuned.kind, untuned.name, untuned.pods]
    number: [summary.workloads, summary.deny, summary.warn, summary.note, summary.exempted]
    boolean: [findings.certain]
    "null": [findings.file, findings.line, findings.column]
  what-if:
    string: [workloads.kind, workloads.namespace, workloads.name, workloads.node, workloads.outcome, workloads.causes,
      workloads.remedy, workloads.pods, workloads.codes, workloads.remedyCode, workloads.waitsFor.kind,
      workloads.waitsFor.namespace, workloads.waitsFor.name, dependents.kind, dependents.namespace, dependents.name,
      dependents.node, dependents.outcome, dependents.causes, dependents.remedy, dependents.pods, dependents.codes,
      dependents.remedyCode, dependents.waitsFor.kind, dependents.waitsFor.namespace, dependents.waitsFor.name,
      platform.role, platform.kind, platform.namespace, platform.name, platform.node, platform.outcome,
      services.namespace, services.name, services.hosts, services.node, services.outcome, nodes.name, nodes.takesDown,
      drain.obstacles.code, drain.obstacles.message, warnings, unchecked, fencer, assumptions]
    number: [workloads.seconds, workloads.marginSeconds, workloads.taintedAt, workloads.evictedAt, workloads.replicas,
      workloads.left, dependents.seconds, dependents.marginSeconds, dependents.replicas, dependents.left,
      platform.seconds, services.seconds, nodes.down, nodes.slowestSeconds, nodes.releasedAt, nodes.outcomes.lost,
      nodes.outcomes.stranded, nodes.outcomes.stuck, nodes.outcomes.unknown, nodes.outcomes.recovers,
      nodes.outcomes.per-node]
    boolean: [workloads.serving, dependents.serving, drain.safe]
    "null": [workloads.seconds, workloads.evictedAt, workloads.replicas, workloads.remedy, workloads.remedyCode,
      dependents.seconds, dependents.taintedAt, dependents.evictedAt, services.seconds, nodes.takesDown,
      nodes.slowestSeconds]
  why:
    string: [workloads.kind, workloads.namespace, workloads.name, workloads.node, workloads.outcome,
      workloads.causes, workloads.remedy, workloads.pods, workloads.codes, workloads.remedyCode, nodes.name,
      warnings, fencer]
    number: [workloads.seconds, workloads.remainingSeconds, workloads.marginSeconds, workloads.taintedAt,
      workloads.evictedAt, workloads.replicas, workloads.left, nodes.down, nodes.slowestSeconds, nodes.outcomes.stuck]
    boolean: [workloads.serving]
    "null": [workloads.seconds, workloads.remedy, nodes.takesDown]
  status:
    string: [webhook.version, webhook.certificateExpiry, probe, namespaces.name, namespaces.mode,
      namespaces.policy, problems, notices, fencer]
    number: [webhook.cacheAgeSeconds]
    boolean: [webhook.mutated, webhook.auditOnly, namespaces.excluded]
    "null": [webhook]
  tune:
    string: [pods.kind, pods.namespace, pods.name, pods.pod, pods.result, pods.code, pods.message]
    number: [pods.notReady, pods.unreachable]
    boolean: [dryRun]
    "null": [pods.code]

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
  unfenced-volume: warn
  single-copy-volume: warn
  webhook-blocks-recovery: warn
  host-device: note
  recreate-rollout: note
  cronjob-forbid: note
  budget-blocks-drain: note

# Each program's metrics, with their labels.
metrics:
  webhook:
    outlive_reviews_total: [webhook, mode, result]
    outlive_findings_total: [rule, level, mode]
    outlive_lookups_total: [resource, result]
    outlive_review_duration_seconds_bucket: [webhook, le]
    outlive_review_duration_seconds_count: [webhook]
    outlive_review_duration_seconds_sum: [webhook]
    outlive_policy_errors: []
    outlive_cache_age_seconds: [resource]
    outlive_certificate_expiry_timestamp_seconds: []
    outlive_replica_info: [node]
    outlive_schedulable_nodes: []
  fencer:
    outlive_fence_enforcing: []
    outlive_fence_paused: []
    outlive_fence_problems: []
    outlive_fence_node_has_device: [node]
    outlive_fence_node_releasable: [node]
    outlive_fence_node_forceable: [node]
    outlive_fence_node_silent: [node]
    outlive_fence_node_released: [node]
    outlive_fence_node_armed: [node]
    outlive_fence_watchdog_not_armed: [node, reason]
    outlive_fence_events_total: [reason]
  monitor:
    outlive_node_loss_workloads: [node, outcome]
    outlive_node_loss_platform: [node, role]
    outlive_outage_workloads: [node, outcome]
    outlive_untuned_pods: []
    outlive_piled_up_workloads: [node]
    outlive_node_out_of_service: [node]
    outlive_scan_findings: [rule, level]
    outlive_monitor_stale: []
    outlive_monitor_unread_kinds: []
    outlive_monitor_problems: []
    outlive_notifications_total: [result]
    outlive_tuned_pods_total: [result]

outcomes: [lost, stranded, stuck, unknown, recovers, per-node]

# The reasons of Events.
events:
  webhook: [WouldDeny, WouldWarn, WouldTune]
  fencer: [NotFenced, WouldRelease, WouldSwitchOff, HeardAgain, SwitchingOff, SwitchOffFailed, Released,
    WorkloadsBack, WorkloadsNotBack, SwitchingOn, SwitchFailed, Returned, WiringWrong, NeverOff, TestStarted,
    TestPassed, TestFailed, WatchdogReset, WouldReset, WatchdogFailed]

# Each of these names needs a situation of its own, so the tests look for it in the manual.
manual:
  causes: [belongs-to-node, eviction-stopped, never-evicted, evicted-at-once, evicted-after, taint-queue,
    evicted-by-release, freed-by-release, released-by-fencer, outlasts-release, may-return-to-dead-node,
    no-controller, control-plane-down, operator-decides, controller-unread, statefulset-waits, replaced-unconfirmed,
    recreate-waits, job-fails, job-undecided, job-waits, job-retries, quota-scoped, quota-counts-objects, quota-full,
    pinned, bound-by-node-name, pinned-to-missing-node, volume-unread, forced-detach, one-pod-claim, multi-attach,
    still-attached, unfenced-volume, host-data, host-device, no-room, needs-preemption, race-for-room,
    affinity-to-dead-pod, not-modelled, already-replaced, starting, fails-to-start, overdue, lost-with-node,
    node-deleted, detach-after-removal, scheduler-asleep, not-attached-yet, waits-on-multi-attach, detach-under-way,
    drained, may-return-to-drained-node, eviction-queue, control-plane-may-be-down, forbid-waits, claim-deleted,
    few-copies, never-pulled, namespaces-unread, freed-by-longhorn, circle, waits-for-webhook, waits-for-ordinal,
    waits-for-attacher, waits-for-registry, waits-for-file-server, waits-for-copy, waits-for-service]
  remedies: [release, use-job, use-deployment, three-control-plane-nodes, see-operator, read-controllers,
    read-volumes, replace-wildcard, tolerate-by-key, networked-storage, move-data-or-pin, pin-to-device,
    read-write-once-pod, select-several-nodes, remove-node-name, raise-backoff-limit, room-in-quota, prefer-affinity,
    add-room, add-room-or-loosen, add-room-or-priority, bring-back, bring-back-and-undo, join-again, ask-again,
    wait-for-detach, already-released, list-pods, describe-pod, open-webhook, break-circle, mend-first, more-copies,
    find-copies, serve-from-elsewhere, rescue-claim, provide-image, read-namespaces]
  drainObstacles: [quorum, blocks, loses, loses-empty-dir, stays-down, goes-down, unknown]
  fencerWaits: [no-device, no-power-device, no-such-node, no-api-server, state-unread, paused, observing, untested,
    distrusted, device-unreadable, not-read-yet, slow-reading, holdings-unread, would-lose, program-runs, not-yet,
    nothing-to-free, forced-within-the-hour, another-machine, too-few-nodes, no-majority, may-be-booting, cordoned,
    shutting-down, own-node, needed-for-quorum, switching-off, under-test, released-by-another, leftovers, still-down,
    never-off, call-fails, no-boot-id, settling, no-other-replica, no-rights, watchdog-no-agent, watchdog-not-renewed,
    watchdog-missing, watchdog-busy, watchdog-software, watchdog-timeout, watchdog-unfit, watchdog-account,
    watchdog-untested, watchdog-distrusted, watchdog-virtual, watchdog-not-accepted, watchdog-rests,
    watchdog-not-armed-yet, watchdog-was-not-armed, watchdog-runs-out, watchdog-is-fed, watchdog-outlived]
  others: [dns, ingress, webhook, storage, control-plane, built-in, WouldRewrite, outlive_rewrites_total,
    outlive.dev/watchdog-order, NO_COLOR, HTTPS_PROXY, HTTP_PROXY, NO_PROXY]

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
  needs: outlive.dev/needs
  # The first release did not note the boot.
  releasedNodes:
  - {outlive.dev/released-by: ada, outlive.dev/released-at: "2001-01-01T00:00:00Z"}
  - {outlive.dev/released-by: ada, outlive.dev/released-at: "2001-01-01T00:00:00Z", outlive.dev/released-boot: b}

# Names in the chart's objects that users refer to: roles, a Secret, a node's label and the alerts.
installed: [outlive-reader, outlive-on-call, outlive-notify, outlive-fence-watchdog, outlive.dev/watchdog,
  OutliveWebhookUnreachable, OutliveDown, OutliveCertificateExpiresSoon, OutliveCacheStale, OutlivePolicyInvalid,
  OutliveReplicasShareANode, OutliveFencerDown, OutliveNodeCannotBeFenced, OutliveNodeHasNoDevice,
  OutliveNodeNotReleased, OutliveFencerHasAProblem, OutliveFencerPaused, OutliveWiringWrong, OutliveWatchdogNotArmed,
  OutliveWatchdogReset, OutliveNodeLossWouldStrand, OutlivePlatformOnOneNode, OutliveWorkloadsStuck,
  OutliveReplicasPiledUp, OutliveNodeStillOutOfService, OutlivePodsUntuned, OutliveMonitorBlind,
  OutliveMonitorHasAProblem, OutliveNotificationsFail]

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
  port: 9443
  metricsPort: 9090
  hostNetwork: true
  keepConnections: true
  certificates.priorityClassName: low
- audit: true
  certManager.enabled: true
  certManager.issuerRef: {kind: ClusterIssuer, name: internal-ca}
  monitoring.enabled: true
  monitoring.labels: {release: prometheus}
  monitoring.interval: 1m
  monitoring.alerts: false
  rewriter.enabled: true
  rewriter.resources: {limits: {memory: 1Gi}}
- monitor.enabled: true
  monitor.tune: true
  monitor.replicas: 3
  monitor.interval: 30
  monitor.dnsPolicy: ClusterFirst
  monitor.extraArgs: [--grace-period=40]
  monitor.resources: {limits: {memory: 1Gi}}
  fence.enabled: true
  fence.namespace: power
  fence.replicas: 3
  fence.config: {version: 1, mode: observe}
  fence.image: {repository: registry.example/outlive-with-agents}
  fence.resources: {limits: {memory: 1Gi}}
  fence.watchdog.device: 1
  fence.watchdog.resources: {limits: {memory: 1Gi}}
- fence.enabled: true
  fence.watchdog.enabled: false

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
  - workloads: [Pod/backup]
    selector:
      matchExpressions:
      - {key: team, operator: In, values: [storage]}
      - {key: team, operator: Exists}
      - {key: tier, operator: DoesNotExist}

# As the first release stored it.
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

# These Prometheus rules read the monitor's metrics. They use max(), because all its replicas report the same.
groups:
  - name: outlive-site
    rules:
      # A replica with stale data reports 0, and OutliveMonitorBlind is the alert for that.
      - alert: OutliveSiteNotReady
        expr: max(outlive_site_ready and outlive_monitor_stale == 0) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The site would not recover in time from the loss of a node. Run outlive doctor."
      - alert: OutliveNodeLossWouldStrand
        expr: sum by (node) (max by (node, outcome) (outlive_node_loss_workloads{outcome=~"lost|stranded"})) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The loss of {{ $labels.node }} would lose or strand workloads. Run outlive what-if {{ $labels.node }}."
      - alert: OutlivePlatformOnOneNode
        expr: max by (node, role) (outlive_node_loss_platform{role=~"dns|ingress"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cluster's {{ $labels.role }} hangs on {{ $labels.node }} alone. Run outlive what-if {{ $labels.node }}."
      # A node that is drained, or in a drill, gets 30 minutes more.
      - alert: OutliveWorkloadsStuck
        expr: >-
          sum by (node) (max by (node, outcome) (outlive_outage_workloads{outcome=~"lost|stranded|stuck|unknown"})) > 0
          unless on (node) (
            outlive_node_in_maintenance and ignoring (node) outlive_monitor_stale == 0
            unless on (node) outlive_outage_workloads{outcome=~"lost|stranded|stuck|unknown"} offset 30m > 0
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Workloads of {{ $labels.node }} are down and need a person. Run outlive why."
      - alert: OutliveReplicasPiledUp
        expr: max by (node) (outlive_piled_up_workloads) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "All replicas of some workloads run on {{ $labels.node }}. Run outlive what-if {{ $labels.node }} to name them, then kubectl rollout restart."
      - alert: OutliveNodeStillOutOfService
        expr: max by (node) (outlive_node_out_of_service) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is back, but nothing runs there. Run outlive release {{ $labels.node }} --undo."
      - alert: OutlivePodsUntuned
        expr: max(outlive_untuned_pods) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Running Pods would wait 300 s on a dead node. Run outlive tune -A."
      - alert: OutliveMonitorBlind
        expr: absent(outlive_monitor_stale == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No monitor has current data, so the other alerts say nothing. Run outlive why."
      - alert: OutliveMonitorHasAProblem
        expr: max(outlive_monitor_problems + outlive_monitor_unread_kinds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The monitor cannot read, record or tune something. Run kubectl logs -n outlive-system deployment/outlive-monitor."
      - alert: OutliveNotificationsFail
        expr: sum(increase(outlive_notifications_total{result="failed"}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "The monitor's messages are not taken. Run kubectl logs -n outlive-system deployment/outlive-monitor."
  # kured waits while an alert of this name is pending, whichever node it names. Prometheus sends nobody a pending alert,
  # so a person hears of it only when reboots have been held for a whole day.
  - name: outlive-reboots
    interval: 15s
    rules:
      # A node must have been free for 5 minutes. No monitor with current data means that nothing is known to be free.
      - alert: OutliveRebootBlocked
        expr: >-
          max_over_time(
            (max by (node) (outlive_reboot_blocked and ignoring (node) outlive_monitor_stale == 0) == 1)[5m:15s]
          )
          or max by (node) (outlive_reboot_blocked and ignoring (node) outlive_monitor_stale == 0) == 1
          or absent(outlive_reboot_blocked and ignoring (node) outlive_monitor_stale == 0)
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.node }}For a day it has not been safe to reboot {{ . }}, and kured then reboots no node.
            Run outlive what-if {{ . }} --drain --delete-emptydir-data --allow-restarts.
            {{- else }}For a day no monitor has said whether a reboot is safe. Run outlive why.{{ end }}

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
      - alert: OutliveWorkloadsStuck
        expr: sum by (node) (max by (node, outcome) (outlive_outage_workloads{outcome=~"lost|stranded|stuck|unknown"})) > 0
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

# promtool test rules manifests/site-alerts.test.yaml
rule_files: [chart/site-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: OutliveSiteNotReady waits out a rollout, fires once, and ends
    interval: 1m
    input_series:
      - {series: 'outlive_site_ready{pod="1"}', values: 1x4 0x14 1x9 0x39 1x10}
      - {series: 'outlive_site_ready{pod="2"}', values: 1x4 0x14 1x9 0x39 1x10}
      - {series: 'outlive_monitor_stale{pod="1"}', values: 0x80}
      - {series: 'outlive_monitor_stale{pod="2"}', values: 0x80}
    alert_rule_test:
      - {alertname: OutliveSiteNotReady, eval_time: 19m}
      - alertname: OutliveSiteNotReady
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The site would not recover in time from the loss of a node. Run outlive doctor."}
      - {alertname: OutliveSiteNotReady, eval_time: 71m}

  - name: OutliveSiteNotReady does not take stale data for a verdict
    interval: 1m
    input_series:
      - {series: 'outlive_site_ready{pod="1"}', values: 0x80}
      - {series: 'outlive_site_ready{pod="2"}', values: 1x39 0x40}
      - {series: 'outlive_monitor_stale{pod="1"}', values: 1x80}
      - {series: 'outlive_monitor_stale{pod="2"}', values: 0x39 1x40}
    alert_rule_test:
      - {alertname: OutliveSiteNotReady, eval_time: 35m}
      - {alertname: OutliveSiteNotReady, eval_time: 75m}

  - name: OutliveNodeLossWouldStrand waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_node_loss_workloads{pod="1", node="a", outcome="stranded"}', values: 0x10 1 0x9 1x50}
      - {series: 'outlive_node_loss_workloads{pod="2", node="a", outcome="stranded"}', values: 0x21 1x50}
      - {series: 'outlive_node_loss_workloads{pod="1", node="b", outcome="recovers"}', values: 5x70}
    alert_rule_test:
      - {alertname: OutliveNodeLossWouldStrand, eval_time: 11m}
      - alertname: OutliveNodeLossWouldStrand
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations: {summary: "The loss of a would lose or strand workloads. Run outlive what-if a."}

  - name: OutlivePlatformOnOneNode waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_node_loss_platform{pod="1", node="a", role="dns"}', values: 0x10 1 0x9 1x50}
      - {series: 'outlive_node_loss_platform{pod="2", node="a", role="dns"}', values: 0x21 1x50}
      - {series: 'outlive_node_loss_platform{pod="1", node="b", role="storage"}', values: 1x70}
    alert_rule_test:
      - {alertname: OutlivePlatformOnOneNode, eval_time: 11m}
      - alertname: OutlivePlatformOnOneNode
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, role: dns}
            exp_annotations: {summary: "The cluster's dns hangs on a alone. Run outlive what-if a."}

  - name: OutliveWorkloadsStuck waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_outage_workloads{pod="1", node="a", outcome="stuck"}', values: 0x10 1 0x9 1x50}
      - {series: 'outlive_outage_workloads{pod="2", node="a", outcome="stuck"}', values: 0x21 1x50}
      - {series: 'outlive_outage_workloads{pod="1", node="b", outcome="recovers"}', values: 5x70}
    alert_rule_test:
      - {alertname: OutliveWorkloadsStuck, eval_time: 11m}
      - alertname: OutliveWorkloadsStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations: {summary: "Workloads of a are down and need a person. Run outlive why."}

  - name: OutliveReplicasPiledUp waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_piled_up_workloads{pod="1", node="a"}', values: 0x10 1 0x9 1x50}
      - {series: 'outlive_piled_up_workloads{pod="2", node="a"}', values: 0x21 1x50}
    alert_rule_test:
      - {alertname: OutliveReplicasPiledUp, eval_time: 11m}
      - alertname: OutliveReplicasPiledUp
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations: {summary: "All replicas of some workloads run on a. Run outlive what-if a to name them, then kubectl rollout restart."}

  - name: OutliveNodeStillOutOfService waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_node_out_of_service{pod="1", node="a"}', values: 0x10 1 0x9 1x50}
      - {series: 'outlive_node_out_of_service{pod="2", node="a"}', values: 0x21 1x50}
    alert_rule_test:
      - {alertname: OutliveNodeStillOutOfService, eval_time: 11m}
      - alertname: OutliveNodeStillOutOfService
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations: {summary: "a is back, but nothing runs there. Run outlive release a --undo."}

  - name: OutlivePodsUntuned waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_untuned_pods{pod="1"}', values: 0x10 1 0x9 1x50}
      - {series: 'outlive_untuned_pods{pod="2"}', values: 0x21 1x50}
    alert_rule_test:
      - {alertname: OutlivePodsUntuned, eval_time: 11m}
      - alertname: OutlivePodsUntuned
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Running Pods would wait 300 s on a dead node. Run outlive tune -A."}

  - name: OutliveMonitorBlind waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_monitor_stale{pod="1"}', values: 1x70}
      - {series: 'outlive_monitor_stale{pod="2"}', values: 0x20 stale}
    alert_rule_test:
      - {alertname: OutliveMonitorBlind, eval_time: 11m}
      - alertname: OutliveMonitorBlind
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No monitor has current data, so the other alerts say nothing. Run outlive why."}

  - name: OutliveMonitorHasAProblem waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_monitor_problems{pod="1"}', values: 0x70}
      - {series: 'outlive_monitor_unread_kinds{pod="1"}', values: 0x20 2x50}
    alert_rule_test:
      - {alertname: OutliveMonitorHasAProblem, eval_time: 11m}
      - alertname: OutliveMonitorHasAProblem
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The monitor cannot read, record or tune something. Run kubectl logs -n outlive-system deployment/outlive-monitor."}

  - name: OutliveNotificationsFail waits out a blip, and fires once
    interval: 1m
    input_series:
      - {series: 'outlive_notifications_total{pod="1", result="failed"}', values: 0x5 1x15 2+1x50}
    alert_rule_test:
      - {alertname: OutliveNotificationsFail, eval_time: 11m}
      - alertname: OutliveNotificationsFail
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The monitor's messages are not taken. Run kubectl logs -n outlive-system deployment/outlive-monitor."}
